package loadbalancer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/loadbalancer/internal/alias"
	"github.com/rollcall/rollcall/loadbalancer/routing"
)

const (
	never = time.Duration(math.MaxInt64)

	slowStartFloor = 0.1
	slowStartSteps = 20
)

// pool is the endpoints that get a route's calls for now, with their final
// weights. Strategies see nothing else, so all honour health, zones and slow start.
type pool struct {
	choices *choices
	epoch   uint64        // the peer's when the pool was built
	expires time.Duration // when a trial is due or a weight grows

	members []Candidate // never empty
	remote  []Candidate // healthy, but left out for being far away
	worst   State       // of the members that take calls with no trial
	table   alias.Table
	picker  picker
	inTier  func() []bool // by index in the view
}

// stepFunc hears of each step of building a pool, and of the members after it.
type stepFunc func(name, detail string, members []Candidate)

func (p *pool) isCurrent(now time.Duration) bool {
	return p != nil && now < p.expires && p.epoch == p.choices.view.peer.epoch.Load()
}

func newPool(c *choices, now time.Duration, step stepFunc) *pool {
	peer := c.view.peer
	p := &pool{choices: c, epoch: peer.epoch.Load(), expires: never}
	if step == nil {
		step = func(string, string, []Candidate) {}
	}
	tier := p.admit(now, step)
	p.inTier = sync.OnceValue(func() []bool {
		in := make([]bool, len(c.view.up))
		for _, member := range tier.Members {
			in[member] = true
		}
		return in
	})
	if peer.policy.slowStart > 0 {
		p.warmUp(now, peer.policy.slowStart, step)
	}
	if peer.policy.preferZone && tier.Weights == nil { // A route's own weights are a promise.
		p.preferNear(tier, step)
	}
	if size := peer.policy.subset; size > 0 && len(p.members) > size {
		p.keepSubset(size, peer.balancer.subsetSeed)
		step("subset", fmt.Sprintf("this process calls %d instances", size), p.members)
	}
	first := p.members[0].Weight
	if p.table = alias.Even(len(p.members), first); slices.ContainsFunc(p.members, func(c Candidate) bool { return c.Weight != first }) {
		p.table = alias.New(len(p.members), func(i int) float64 { return p.members[i].Weight })
	}
	return p
}

// admit takes the members from the first tier that has a healthy one. If none
// has, a bad instance is better than no instance.
func (p *pool) admit(now time.Duration, step stepFunc) routing.Tier {
	for {
		for _, tier := range p.choices.tiers {
			failing := p.fill(tier, now)
			if len(p.members) == 0 {
				continue
			}
			switch left := float64(len(p.members)) / float64(len(p.members)+failing); {
			case p.worst != Healthy:
				step("health", "no instance is healthy, so those that are "+p.worst.String()+" take calls", p.members)
			case left < p.choices.view.peer.policy.panicThreshold:
				p.worst = Failing
				if p.fill(tier, now); len(p.members) == 0 {
					continue
				}
				step("health", "too few are left, so those that are failing take calls too", p.members)
			default:
				step("health", "the first choice that has a healthy instance", p.members)
			}
			return tier
		}
		p.worst++
	}
}

// fill makes members of the tier's endpoints that are no worse than p.worst or
// are due a trial. It returns how many it left out for failing.
func (p *pool) fill(tier routing.Tier, now time.Duration) (failing int) {
	v := p.choices.view
	p.members = slices.Grow(p.members[:0], len(tier.Members))
	for i, member := range tier.Members {
		e := v.endpoints[member]
		if state := e.State(); state > p.worst {
			if due := time.Duration(e.trialAt.Load()); due > now {
				p.expires = min(p.expires, due)
				if state == Failing {
					failing++
				}
				continue
			}
		}
		weight := math.Float64frombits(e.weight.Load())
		if tier.Weights != nil {
			weight = tier.Weights[i]
		}
		p.members = append(p.members, Candidate{e, weight})
	}
	return failing
}

// warmUp scales weights by age. Age counts from when this process first saw the
// instance, so no other machine's clock matters.
func (p *pool) warmUp(now, window time.Duration, step stepFunc) {
	cold := 0
	for i, member := range p.members {
		if age := now - member.joined; member.joined >= 0 && age < window {
			p.members[i].Weight *= max(slowStartFloor, float64(age)/float64(window))
			p.expires = min(p.expires, now+window/slowStartSteps, member.joined+window)
			cold++
		}
	}
	if cold > 0 {
		step("slow start", fmt.Sprintf("%d still warming up", cold), p.members)
	}
}

// keepSubset keeps the members that rank highest for this process. A change in
// the list then swaps at most the members that it must.
func (p *pool) keepSubset(size int, seed uint64) {
	byRank := func(a, b Candidate) int { return cmp.Compare(mix(a.hash^seed), mix(b.hash^seed)) }
	kept := make([]Candidate, 0, size+1)
	for _, member := range p.members {
		if len(kept) < size || byRank(member, kept[size-1]) < 0 {
			at, _ := slices.BinarySearchFunc(kept, member, byRank)
			kept = slices.Insert(kept, at, member)
			kept = kept[:min(size, len(kept))]
		}
	}
	p.members = kept
}
