package gossip

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// catalog is the instances of the living members, by service, and their watchers.
type catalog struct {
	services map[string]map[string][]claim // by service and instance ID
	watchers map[string]map[*watcher]struct{}
}

// claim is one member's word on an instance. There are two while a restart overlaps with its past.
type claim struct {
	owner    *member
	instance registration.Instance
}

type watcher struct {
	sink   registry.Sink
	broken chan struct{}
}

func newCatalog() catalog {
	return catalog{services: map[string]map[string][]claim{}, watchers: map[string]map[*watcher]struct{}{}}
}

// byAge puts the oldest member first.
func byAge(a, b *member) int {
	return cmp.Or(cmp.Compare(a.Generation, b.Generation), a.ID.Compare(b.ID))
}

// winner returns the claim of the latest generation.
func (c catalog) winner(key instanceKey) (claim, bool) {
	claims := c.services[key.service][key.id]
	if len(claims) == 0 {
		return claim{}, false
	}
	return slices.MaxFunc(claims, func(a, b claim) int { return byAge(a.owner, b.owner) }), true
}

func (c catalog) list(service string) []registration.Instance {
	instances := make([]registration.Instance, 0, len(c.services[service]))
	for id := range c.services[service] {
		best, _ := c.winner(instanceKey{service, id})
		instances = append(instances, best.instance)
	}
	return instances
}

// update replaces the claims that a member made before with its present ones.
func (c catalog) update(owner *member, before []registration.Instance) {
	touched := map[string][]string{}
	for _, instance := range before {
		byID := c.services[instance.Service]
		if rest := slices.DeleteFunc(byID[instance.ID], func(cl claim) bool { return cl.owner == owner }); len(rest) > 0 {
			byID[instance.ID] = rest
		} else if delete(byID, instance.ID); len(byID) == 0 {
			delete(c.services, instance.Service)
		}
		touched[instance.Service] = append(touched[instance.Service], instance.ID)
	}
	for _, instance := range owner.instances {
		if c.services[instance.Service] == nil {
			c.services[instance.Service] = map[string][]claim{}
		}
		byID := c.services[instance.Service]
		byID[instance.ID] = append(byID[instance.ID], claim{owner, instance})
		touched[instance.Service] = append(touched[instance.Service], instance.ID)
	}
	for service, ids := range touched {
		if len(c.watchers[service]) > 0 {
			slices.Sort(ids)
			c.announce(service, slices.Compact(ids))
		}
	}
}

func (c catalog) announce(service string, ids []string) {
	var put []registration.Instance
	var removed []string
	for _, id := range ids {
		if best, ok := c.winner(instanceKey{service, id}); ok {
			put = append(put, best.instance)
		} else {
			removed = append(removed, id)
		}
	}
	for w := range c.watchers[service] {
		w.sink.Change(put, removed)
	}
}

func (c catalog) watch(service string, sink registry.Sink) *watcher {
	w := &watcher{sink, make(chan struct{})}
	if c.watchers[service] == nil {
		c.watchers[service] = map[*watcher]struct{}{}
	}
	c.watchers[service][w] = struct{}{}
	sink.Replace(c.list(service))
	return w
}

func (c catalog) unwatch(service string, w *watcher) {
	if delete(c.watchers[service], w); len(c.watchers[service]) == 0 {
		delete(c.watchers, service)
	}
}

func (c catalog) breakWatches() {
	for _, watchers := range c.watchers {
		for w := range watchers {
			close(w.broken)
		}
	}
	clear(c.watchers)
}
