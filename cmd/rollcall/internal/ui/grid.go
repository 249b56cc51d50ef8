package ui

import (
	"cmp"
	"maps"
	"slices"
)

// maxAxis bounds the grid, as each instance may have a version or a zone of its own.
const maxAxis = 12

// grid counts instances by version and zone.
type grid struct {
	Versions []string  `json:"versions"`
	Zones    []string  `json:"zones"`
	Cells    [][]tally `json:"cells"`   // by version, then zone
	Omitted  int       `json:"omitted"` // instances of the rarest versions and zones
}

type cellKey struct{ version, zone string }

type cells map[cellKey]tally

// add counts an instance. Versions mean nothing across services.
func (c cells) add(e *entry, byVersion bool) {
	key := cellKey{zone: e.zone}
	if byVersion {
		key.version = e.version
	}
	counted := c[key]
	counted.add(e)
	c[key] = counted
}

func (t tally) total() int { return t.Up + t.Down + t.Out }

func (c cells) grid() grid {
	var g grid
	versions, zones := map[string]int{}, map[string]int{}
	for key, counted := range c {
		versions[key.version] += counted.total()
		zones[key.zone] += counted.total()
		g.Omitted += counted.total()
	}
	g.Versions, g.Zones = commonest(versions), commonest(zones)
	for _, version := range g.Versions {
		row := make([]tally, len(g.Zones))
		for i, zone := range g.Zones {
			row[i] = c[cellKey{version, zone}]
			g.Omitted -= row[i].total()
		}
		g.Cells = append(g.Cells, row)
	}
	return g
}

// commonest returns the most frequent values, in their own order.
func commonest(counts map[string]int) []string {
	values := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	values = values[:min(len(values), maxAxis)]
	slices.Sort(values)
	return values
}
