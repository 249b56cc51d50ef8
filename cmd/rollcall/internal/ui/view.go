package ui

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/registration"
)

const pageSize = 50

// view is one screen of the page.
type view struct {
	Revision  string    `json:"revision"`
	Title     string    `json:"title"`
	Began     time.Time `json:"began"`
	Loading   bool      `json:"loading"`
	Outage    time.Time `json:"outage,omitzero"`
	Problem   string    `json:"problem"`
	Unwatched int       `json:"unwatched"`

	Services []serviceRow `json:"services"` // those that the search finds
	Fleet    tally        `json:"fleet"`    // of those services
	Selected *serviceRow  `json:"selected"` // nil for all services, and for an unknown one
	Tally    tally        `json:"tally"`    // of the selection
	Grid     grid         `json:"grid"`

	Instances []instanceRow `json:"instances"`
	Matching  int           `json:"matching"`
	Page      int           `json:"page"`
	PageSize  int           `json:"pageSize"`
	Timeline  []*burst      `json:"timeline"`
}

// tally counts instances by status.
type tally struct {
	Up   int `json:"UP"`
	Down int `json:"DOWN"`
	Out  int `json:"OUT_OF_SERVICE"`
}

func (t *tally) add(e *entry) {
	switch e.source.Status {
	case registration.StatusUp:
		t.Up++
	case registration.StatusOutOfService:
		t.Out++
	default:
		t.Down++
	}
}

type serviceRow struct {
	Name       string    `json:"name"`
	Tally      tally     `json:"tally"`
	Listed     bool      `json:"listed"`
	StaleSince time.Time `json:"staleSince,omitzero"`
	Problem    string    `json:"problem,omitempty"`
}

type instanceRow struct {
	registration.Instance
	Address string `json:"address"`
	Kept    bool   `json:"kept"`
}

func (s state) view(q query) view {
	v := view{
		Revision: s.revision, Title: s.title, Began: s.began, Loading: !s.listing.done,
		Outage: s.outage, Problem: s.listing.problem, Unwatched: s.listing.unwatched,
		Services: []serviceRow{}, Instances: []instanceRow{}, PageSize: pageSize, Timeline: timeline(s.events, q),
	}
	slices.SortFunc(s.services, func(a, b *service) int { return cmp.Compare(a.name, b.name) })
	byName := make(map[string]*service, len(s.services))
	counts := cells{}
	var notUp, up []*entry // Trouble goes first, or it would hide on a late page.
	for _, service := range s.services {
		byName[service.name] = service
		row := serviceRow{Name: service.name, Listed: service.listed, StaleSince: service.staleSince}
		for _, e := range service.entries {
			if !q.finds(e) {
				continue
			}
			row.Tally.add(e)
			v.Fleet.add(e)
			if q.selects(service.name) {
				v.Tally.add(e)
				counts.add(e, q.service != "")
				switch {
				case !q.lists(e):
				case e.source.Status == registration.StatusUp:
					up = append(up, e)
				default:
					notUp = append(notUp, e)
				}
			}
		}
		if row.Tally != (tally{}) || q.findsName(service.name) {
			v.Services = append(v.Services, row)
		}
		if service.broken {
			v.Problem = cmp.Or(v.Problem, service.problem)
		}
		if service.name == q.service {
			row.Problem = service.problem
			v.Selected = &row
		}
	}
	matching := append(notUp, up...)
	v.Grid, v.Matching = counts.grid(), len(matching)
	v.Page = min(q.page, max(len(matching)-1, 0)/pageSize)
	for _, e := range matching[v.Page*pageSize : min(len(matching), (v.Page+1)*pageSize)] {
		row := instanceRow{Instance: *e.source, Address: e.source.Addr(), Kept: byName[e.service].kept(e.source.ID)}
		row.Service, row.Metadata = e.service, e.metadata
		v.Instances = append(v.Instances, row)
	}
	return v
}
