package ui

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"
)

// maxEvents is how many changes the timeline remembers, at the least.
const maxEvents = 20_000

// fleet is all that the page can show.
type fleet struct {
	title string
	began time.Time

	mu       sync.Mutex
	revision int64
	services map[string]*service
	events   []event // oldest first, and never changed in place
	listing  listing
	broken   int       // services whose watch has broken
	outage   time.Time // when the registry stopped answering, or zero
}

// listing is what came of the last request for the names of the services.
type listing struct {
	done      bool
	problem   string
	unwatched int
}

// state is the fleet at one moment. It is read without a lock.
type state struct {
	title    string
	began    time.Time
	revision string
	services []*service
	events   []event
	listing  listing
	outage   time.Time
}

func newFleet(title string) *fleet {
	now := time.Now()
	// The first revision is the time, so that a page left open notices a new process.
	return &fleet{title: title, began: now, revision: now.UnixNano(), services: map[string]*service{}}
}

func (f *fleet) state() state {
	f.mu.Lock()
	defer f.mu.Unlock()
	return state{
		title: f.title, began: f.began, revision: strconv.FormatInt(f.revision, 36),
		services: slices.Collect(maps.Values(f.services)), events: f.events, listing: f.listing, outage: f.outage,
	}
}

func (f *fleet) put(next *service, events []event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.broken += next.brokenCount() - f.services[next.name].brokenCount()
	f.services[next.name] = next
	f.changed(events)
}

func (f *fleet) remove(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.broken -= f.services[name].brokenCount()
	delete(f.services, name)
	f.changed(nil)
}

func (f *fleet) isEmpty(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.services[name].entries) == 0
}

func (f *fleet) setListing(next listing) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if next.done = true; next != f.listing {
		f.listing = next
		f.changed(nil)
	}
}

// changed records the events. An outage is one event, however many watches it breaks.
func (f *fleet) changed(events []event) {
	f.revision++
	now := time.Now()
	switch out := f.broken > 0 || f.listing.problem != ""; {
	case out && f.outage.IsZero():
		f.outage = now
		f.events = append(f.events, event{at: now, kind: kindOutage})
	case !out && !f.outage.IsZero():
		f.events = append(f.events, event{at: now, kind: kindRecovered, detail: "after " + now.Sub(f.outage).Round(time.Second).String()})
		f.outage = time.Time{}
	}
	for _, e := range events {
		e.at = now
		f.events = append(f.events, e)
	}
	if len(f.events) > 2*maxEvents {
		f.events = slices.Clone(f.events[len(f.events)-maxEvents:])
	}
}
