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
	listed    bool                      // as the snapshot says
	up        []*registration.Instance  // those that may take calls, in order of ID
	endpoints []*Endpoint               // parallel to up
	memos     map[routeKey]routing.Memo // from the last view that was called; read-only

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
	next := &view{peer: p, snapshot: snapshot, listed: snapshot.Listed(), up: p.upOf(snapshot.Shared(), old.up)}
	next.routes.Store(&map[routeKey]*choices{})
	next.memos = old.latestMemos()
	next.endpoints = make([]*Endpoint, 0, len(next.up))

	// Both lists are in order of ID, and a record that did not change has the same pointer.
	var gone []*Endpoint
	was, is := 0, 0
	for is < len(next.up) {
		if run := commonRun(old.up[was:], next.up[is:]); run > 0 {
			next.endpoints = append(next.endpoints, old.endpoints[was:was+run]...)
			was, is = was+run, is+run
			continue
		}
		switch instance := next.up[is]; {
		case was == len(old.up) || old.up[was].ID > instance.ID:
			next.endpoints = append(next.endpoints, newEndpoint(p, instance, len(old.up) > 0))
			is++
		case old.up[was].ID == instance.ID && old.endpoints[was].stillAt(instance):
			if !old.up[was].Equal(*instance) {
				old.endpoints[was].registeredAgain(instance)
			}
			next.endpoints = append(next.endpoints, old.endpoints[was])
			was, is = was+1, is+1
		default:
			gone = append(gone, old.endpoints[was])
			was++
		}
	}
	if !old.snapshot.StaleSince.IsZero() {
		for i, instance := range next.up {
			if old.snapshot.Kept(instance.ID) && !snapshot.Kept(instance.ID) {
				next.endpoints[i].registeredAgain(instance)
			}
		}
	}
	if recent := old.recent.Load(); recent != nil && p.called.Load() {
		next.prepare(recent.key)
	}
	p.view.Store(next)
	for _, e := range append(gone, old.endpoints[was:]...) {
		e.retire()
	}
}

// prepare builds a route's pool while calls still use the last view, so that none waits for it.
func (v *view) prepare(key routeKey) {
	if c := v.choicesFor(key); c.err == nil {
		c.poolAt(v.peer.balancer.now())
	}
}

// latestMemos returns what routing found out, without a hold on the view.
func (v *view) latestMemos() map[routeKey]routing.Memo {
	routes := v.routes.Load()
	if routes == nil || len(*routes) == 0 {
		return v.memos
	}
	memos := make(map[routeKey]routing.Memo, len(*routes))
	for key, c := range *routes {
		memos[key] = c.memo
	}
	return memos
}

func commonRun(a, b []*registration.Instance) (length int) {
	for length < len(a) && length < len(b) && a[length] == b[length] {
		length++
	}
	return length
}

// upOf returns the listed instances that may take calls: the list itself, if all may.
func (p *peer) upOf(listed, wereUp []*registration.Instance) []*registration.Instance {
	changed := listed
	if len(p.balancer.filters) == 0 { // The same record gets the same verdict, so leave out both ends.
		run := commonRun(changed, wereUp)
		changed, wereUp = changed[run:], wereUp[run:]
		for len(changed) > 0 && len(wereUp) > 0 && changed[len(changed)-1] == wereUp[len(wereUp)-1] {
			changed, wereUp = changed[:len(changed)-1], wereUp[:len(wereUp)-1]
		}
	}
	hidden := func(instance *registration.Instance) bool { return p.whyHidden(instance) != "" }
	if !slices.ContainsFunc(changed, hidden) {
		return listed
	}
	return slices.DeleteFunc(slices.Clone(listed), hidden)
}

// whyHidden says why the instance takes no call at all, or "" if it may.
func (p *peer) whyHidden(instance *registration.Instance) string {
	if instance.Status != registration.StatusUp {
		return "status " + instance.Status.String()
	}
	if instance.Weight.Value() == 0 {
		return "weight 0"
	}
	if p.binding.protocol.needsHTTP && instance.ServesOnlyGRPC() {
		return "serving only gRPC (call rollcall:///" + p.service + ")"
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
	c.early = len(routes) < minRoutes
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
