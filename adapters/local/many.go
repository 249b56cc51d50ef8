package local

import (
	"context"

	"github.com/rollcall/rollcall/registration"
)

// ListMany reads the folder's names once, where List would for each service.
func (d *driver) ListMany(_ context.Context, services []string) ([][]registration.Instance, error) {
	lists := make([][]registration.Instance, len(services))
	return lists, d.with(func(f folder) error {
		names, err := f.names()
		claims := map[string]map[claim]struct{}{}
		for _, name := range names {
			if c, ok := parseName(name); ok {
				addTo(claims, c.service, c, struct{}{})
			}
		}
		for i := 0; i < len(services) && err == nil; i++ {
			v := newView(services[i])
			lists[i], _, err = v.refresh(f, claims[v.service])
		}
		return err
	})
}
