// Package roster has what the subcommands and the page share in keeping lists. It
// imports no backend, so that the browser's tests need none.
package roster

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/registration"
)

// WithHidden returns both lists as one, in order of ID. A hidden record is left out if
// its ID or its address is already there.
func WithHidden(listed []*registration.Instance, hidden []registration.Instance) []*registration.Instance {
	if len(hidden) == 0 {
		return listed
	}
	all, ids, addresses := slices.Clone(listed), map[string]bool{}, map[string]bool{}
	for _, instance := range listed {
		ids[instance.ID], addresses[instance.Addr()] = true, true
	}
	for _, instance := range hidden {
		if !ids[instance.ID] && !addresses[instance.Addr()] {
			all, ids[instance.ID], addresses[instance.Addr()] = append(all, &instance), true, true
		}
	}
	slices.SortFunc(all, func(a, b *registration.Instance) int { return strings.Compare(a.ID, b.ID) })
	return all
}
