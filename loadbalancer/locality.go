package loadbalancer

import (
	"fmt"
	"strings"
	"unique"

	"github.com/rollcall/rollcall/loadbalancer/routing"
)

const (
	// maxLocalLoad is how many times the average load an instance takes for being
	// near, supposing that each zone has as many callers as the next.
	maxLocalLoad = 2
	// healthMargin lets a zone lose 28% of its instances before calls spill over.
	healthMargin = 1.4
)

// placeKeys are the metadata keys that say where an instance is, widest first.
var placeKeys = [...]string{"nacos.cluster", "zone"}

// place holds a value for each of placeKeys.
type place [len(placeKeys)]unique.Handle[string]

func placeOf(metadata map[string]string) *place {
	var p place
	for i, key := range placeKeys {
		p[i] = unique.Make(strings.ToLower(metadata[key]))
	}
	return &p
}

// SetPlace makes calls prefer the cluster and zone that the metadata names, in place of those of [Options].Self.
func (b *Balancer) SetPlace(metadata map[string]string) {
	here := placeOf(metadata)
	if before := b.place.Swap(here); before == nil || *before == *here {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, binding := range b.bindings {
		for _, p := range *binding.peers.Load() {
			p.epoch.Add(1)
		}
	}
}

// preferNear shifts weight to this process's cluster, and within it to its zone.
func (p *pool) preferNear(tier routing.Tier, step stepFunc) {
	v := p.choices.view
	here := v.peer.balancer.place.Load()
	var listed []*Endpoint
	for level, key := range placeKeys {
		if here[level].Value() == "" {
			continue
		}
		if listed == nil {
			listed = make([]*Endpoint, len(tier.Members))
			for i, member := range tier.Members {
				listed[i] = v.endpoints[member]
			}
		}
		share := p.prefer(level, here[level], &listed)
		step(key, fmt.Sprintf("%.0f%% of calls stay in %s", 100*share, here[level].Value()), p.members)
	}
}

// prefer weighs the members so that the near ones get all the calls that they
// can bear, and returns that share. If it is all, listed shrinks to the near ones.
func (p *pool) prefer(level int, here unique.Handle[string], listed *[]*Endpoint) float64 {
	isNear := func(e *Endpoint) bool { return e.place.Load()[level] == here }
	var nearWeight, totalWeight, nearCount float64
	for _, member := range p.members {
		if totalWeight += member.Weight; isNear(member.Endpoint) {
			nearWeight += member.Weight
			nearCount++
		}
	}
	natural := nearWeight / totalWeight
	if nearCount == 0 || int(nearCount) == len(p.members) {
		return natural
	}
	places := map[unique.Handle[string]]bool{}
	var nearListed []*Endpoint
	for _, e := range *listed {
		if places[e.place.Load()[level]] = true; isNear(e) {
			nearListed = append(nearListed, e)
		}
	}
	bySize := natural * float64(len(places)) * maxLocalLoad
	byHealth := nearCount / float64(len(nearListed)) * healthMargin
	share := max(natural, min(1, bySize, byHealth))

	members := make([]Candidate, 0, len(p.members))
	for _, member := range p.members {
		switch {
		case share >= 1 && isNear(member.Endpoint):
		case share >= 1:
			p.remote = append(p.remote, member)
			continue
		case isNear(member.Endpoint):
			member.Weight *= share / natural
		default:
			member.Weight *= (1 - share) / (1 - natural)
		}
		members = append(members, member)
	}
	if len(members) > 0 { // Records can change under this function.
		p.members = members
	}
	if share >= 1 {
		*listed = nearListed
	}
	return share
}
