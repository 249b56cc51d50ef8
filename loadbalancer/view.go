package loadbalancer

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// A view caches between these numbers of routes, fewer as the service is larger.
const (
	minRoutes        = 64
	maxRoutes        = 1024
	maxCachedMembers = 500_000
)

// view is one snapshot of a service, ready for calls.
type view struct {
	peer      *peer
	snapshot  registry.Snapshot
	up        []*registration.Instance // those that may take calls, in order of ID
	endpoints []*Endpoint              // parallel to up

	mu     sync.Mutex                            // orders writers of routes
	routes atomic.Pointer[map[routeKey]*choices] // copied on write
	recent atomic.Pointer[choices]               // spares most calls the map
}

type routeKey struct {
	route  routing.Route
	secure bool
}

// apply replaces the peer's view. Endpoints carry over with all that is known of them.
func (p *peer) apply(snapshot registry.Snapshot) {
	old := p.view.Load()
	if old == nil {
		old = &view{}
	}
	next := &view{
		peer:      p,
		snapshot:  snapshot,
		up:        make([]*registration.Instance, 0, snapshot.Len()),
		endpoints: make([]*Endpoint, 0, snapshot.Len()),
	}
	next.routes.Store(&map[routeKey]*choices{})
	hadKept := !old.snapshot.StaleSince.IsZero()
	filtered := len(p.balancer.filters) > 0

	var gone []*Endpoint
	at := 0 // walks old.up, which is in the same order
	for _, instance := range snapshot.Shared() {
		unchanged := at < len(old.up) && old.up[at] == instance
		if (!unchanged || filtered) && p.whyHidden(instance) != "" {
			continue
		}
		for ; !unchanged && at < len(old.up) && old.up[at].ID < instance.ID; at++ {
			gone = append(gone, old.endpoints[at])
		}
		var e *Endpoint
		if unchanged || at < len(old.up) && old.up[at].ID == instance.ID && old.endpoints[at].stillAt(instance) {
			e = old.endpoints[at]
			changed := old.up[at] != instance && !old.up[at].Equal(*instance)
			if changed || hadKept && old.snapshot.Kept(instance.ID) && !snapshot.Kept(instance.ID) {
				e.registeredAgain(instance)
			}
			at++
		} else {
			e = newEndpoint(p, instance, len(old.up) > 0)
		}
		next.up = append(next.up, instance)
		next.endpoints = append(next.endpoints, e)
	}
	p.view.Store(next)
	for _, e := range append(gone, old.endpoints[at:]...) {
		e.retire()
	}
}

// whyHidden says why the instance takes no call at all, or "" if it may.
func (p *peer) whyHidden(instance *registration.Instance) string {
	if instance.Status != registration.StatusUp {
		return "status " + instance.Status.String()
	}
	if instance.Weight.Value() == 0 {
		return "weight 0"
	}
	for _, filter := range p.balancer.filters {
		if p.policy.fixed == nil && !filter.Keep(p.service, *instance) {
			return "filter " + filter.Name
		}
	}
	return ""
}

// choicesFor returns what a route leaves of the view, working it out on first use.
func (v *view) choicesFor(key routeKey) *choices {
	if c := v.recent.Load(); c != nil && c.key == key {
		return c
	}
	if c := (*v.routes.Load())[key]; c != nil {
		return c
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if c := (*v.routes.Load())[key]; c != nil {
		return c
	}
	routes := maps.Clone(*v.routes.Load())
	if len(routes) >= min(max(maxCachedMembers/(len(v.up)+1), minRoutes), maxRoutes) {
		for arbitrary := range routes {
			delete(routes, arbitrary)
			break
		}
	}
	c := newChoices(v, key)
	routes[key] = c
	v.routes.Store(&routes)
	v.recent.Store(c)
	return c
}

// errEmpty says why no instance is up.
func (v *view) errEmpty() error {
	p := v.peer
	if v.snapshot.Len() == 0 {
		if name := p.registryName(); name != p.service {
			return fmt.Errorf("%w of %s is registered under the name %s", ErrNoInstances, p.service, name)
		}
		return fmt.Errorf("%w of %s is registered", ErrNoInstances, p.service)
	}
	counts := map[string]int{}
	for _, instance := range v.snapshot.Shared() {
		counts[p.whyHidden(instance)]++
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		reasons = append(reasons, fmt.Sprintf("%d left out by %s", counts[reason], reason))
	}
	return fmt.Errorf("%w of %s takes calls: %s", ErrNoInstances, p.service, strings.Join(reasons, ", "))
}
