package loadbalancer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
)

// choices is the instances that one route allows in one view, whatever their health.
type choices struct {
	view  *view
	key   routeKey
	tiers []routing.Tier // none is empty
	err   error          // why there is no tier
	memo  routing.Memo

	early bool // one of the view's first routes, which alone may have large tables

	turn atomic.Uint64 // of round robin; here, so that it outlasts a pool
	mu   sync.Mutex    // held while a pool is built
	pool atomic.Pointer[pool]
}

func newChoices(v *view, key routeKey) *choices {
	c := &choices{view: v, key: key}
	c.turn.Store(uint64(rand.Uint32())) // Callers that start together must not move in step.
	if len(v.up) == 0 {
		c.err = v.errEmpty()
		return c
	}
	tiers := []routing.Tier{{Members: []int{0}}}
	if v.peer.policy.fixed == nil {
		if tiers, c.memo, c.err = key.route.ResolveAfter(v.memos[key], v.up); c.err != nil {
			return c
		}
	}
	for _, tier := range tiers {
		if tier = c.callable(tier); len(tier.Members) > 0 {
			c.tiers = append(c.tiers, tier)
		}
	}
	switch {
	case len(c.tiers) > 0:
	case key.secure:
		c.err = fmt.Errorf("%w of %s that fits the call is registered as secure, and https never goes to a plain one", ErrNoInstances, v.peer.service)
	default:
		c.err = fmt.Errorf("%w of %s has a share of this route", ErrNoInstances, v.peer.service)
	}
	return c
}

// callable returns the tier without members that have no weight, or lack the TLS that the call needs.
func (c *choices) callable(tier routing.Tier) routing.Tier {
	if !c.key.secure && tier.Weights == nil {
		return tier
	}
	var kept routing.Tier
	for i, member := range tier.Members {
		if c.key.secure && !c.view.endpoints[member].secure || tier.Weights != nil && tier.Weights[i] <= 0 {
			continue
		}
		kept.Members = append(kept.Members, member)
		if tier.Weights != nil {
			kept.Weights = append(kept.Weights, tier.Weights[i])
		}
	}
	return kept
}

// poolAt returns the pool for the instances' present health.
func (c *choices) poolAt(now time.Duration) *pool {
	if p := c.pool.Load(); p.isCurrent(now) {
		return p
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.pool.Load()
	if !p.isCurrent(now) {
		p = newPool(c, now, nil)
		p.picker = c.view.peer.policy.strategy(p)
		c.pool.Store(p)
	}
	return p
}

// find returns the healthy endpoint with the given ID, if the tier in use has it.
func (p *pool) find(id string) *Endpoint {
	v := p.choices.view
	at, found := slices.BinarySearchFunc(v.up, id, func(i *registration.Instance, id string) int { return strings.Compare(i.ID, id) })
	if !found || v.endpoints[at].State() != Healthy || !p.inTier()[at] {
		return nil
	}
	return v.endpoints[at]
}

// another returns the best endpoint that was not tried and is in no worse a
// state than worst, or nil. It prefers the pool, then goes through the tiers.
func (c *choices) another(now time.Duration, tried []*Endpoint, worst State) *Endpoint {
	p := c.poolAt(now)
	for range 8 {
		if e := p.members[p.table.Draw(rand.Uint64())].Endpoint; e.State() == Healthy && !e.suspect.Load() && !slices.Contains(tried, e) {
			return e
		}
	}
	var best *Endpoint
	bestRank := 2*int(worst) + 2
	consider := func(e *Endpoint) {
		rank := 2 * int(e.State())
		if e.suspect.Load() {
			rank++
		}
		if rank < bestRank && !slices.Contains(tried, e) {
			best, bestRank = e, rank
		}
	}
	start := int(rand.Int32() / 2)
	for i := 0; i < len(p.members) && bestRank > 0; i++ {
		consider(p.members[(start+i)%len(p.members)].Endpoint)
	}
	for _, tier := range c.tiers {
		for i := 0; i < len(tier.Members) && bestRank > 0; i++ {
			consider(c.view.endpoints[tier.Members[(start+i)%len(tier.Members)]])
		}
		if bestRank <= 1 { // A mere suspicion is no reason to fall back.
			break
		}
	}
	return best
}
