package loadbalancer

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rollcall/rollcall/loadbalancer/routing"
)

// The built-in values of [Settings.Strategy]. All honour weights and slow start.
const (
	Adaptive       = "adaptive"        // round robin that passes over an instance which is clearly slower or busier
	RoundRobin     = "round_robin"     // in turn
	Random         = "random"          // at random
	LeastRequests  = "least_requests"  // the less busy of two
	PeakEWMA       = "peak_ewma"       // the one of two with the lower recent peak latency, times its load
	ConsistentHash = "consistent_hash" // by the call's key, with bounded load
	SameInstance   = "same_instance"   // the one that was used last, while it is healthy
)

// Candidate is an endpoint that may take a call.
type Candidate struct {
	*Endpoint
	// Weight is positive, and has the route, the zone and slow start worked in.
	Weight float64
}

// Strategy is a way of your own to choose among instances. It is called with at
// least one candidate, for each route and whenever its candidates change.
type Strategy func(candidates []Candidate) Picker

// Picker returns the index of the candidate for a call. It is called
// concurrently. An index out of range leaves the choice to round robin.
type Picker func(ctx context.Context, call routing.Call) int

type (
	strategy func(*pool) picker
	picker   func(ctx context.Context, call routing.Call, now time.Duration) *Endpoint
)

func builtInStrategies() map[string]strategy {
	return map[string]strategy{
		Adaptive: adaptive, RoundRobin: roundRobin, Random: random, LeastRequests: leastRequests,
		PeakEWMA: peakEWMA, ConsistentHash: consistentHash, SameInstance: sameInstance,
	}
}

func (s Strategy) adapt(p *pool) picker {
	pick := s(slices.Clone(p.members))
	if pick == nil {
		return roundRobin(p)
	}
	return func(ctx context.Context, call routing.Call, _ time.Duration) *Endpoint {
		index := pick(ctx, call)
		if index < 0 || index >= len(p.members) {
			index = p.nextTurn()
		}
		return p.members[index].Endpoint
	}
}

func (p *pool) nextTurn() int { return p.table.Turn(p.choices.turn.Add(1)) }

// rivalOf draws a member other than the given one, if there is another.
func (p *pool) rivalOf(index int, random uint64) Candidate {
	return p.members[p.table.DrawOther(random, index)]
}

func roundRobin(p *pool) picker {
	return func(context.Context, routing.Call, time.Duration) *Endpoint { return p.members[p.nextTurn()].Endpoint }
}

func random(p *pool) picker {
	return func(context.Context, routing.Call, time.Duration) *Endpoint {
		return p.members[p.table.Draw(rand.Uint64())].Endpoint
	}
}

// cheaperOfTwo keeps the member whose turn it is unless a rival costs less, so
// that ties follow the weights. A member that has just failed never wins a turn
// from another, or failing fast would attract calls.
func cheaperOfTwo(p *pool, cheaper func(rival, own Candidate, now time.Duration) bool) picker {
	return func(_ context.Context, _ routing.Call, now time.Duration) *Endpoint {
		turn := p.nextTurn()
		own, rival := p.members[turn], p.rivalOf(turn, rand.Uint64())
		if cheaper(rival, own, now) && rival.mayTakeOver(own.Endpoint) {
			return rival.Endpoint
		}
		return own.Endpoint
	}
}

// mayTakeOver reports whether e is in no more doubt than the endpoint whose turn it is.
func (e *Endpoint) mayTakeOver(own *Endpoint) bool {
	return e.State() == Healthy && own.State() == Healthy && !e.suspect.Load() &&
		e.failRate.Load() <= own.failRate.Load()+fullRate/rateWindow/2
}

func leastRequests(p *pool) picker {
	return cheaperOfTwo(p, func(rival, own Candidate, _ time.Duration) bool {
		return float64(rival.InFlight())*own.Weight < float64(own.InFlight())*rival.Weight
	})
}

func peakEWMA(p *pool) picker {
	// Costs within this factor are a tie, or weights would count for nothing.
	const margin = 1.25
	return cheaperOfTwo(p, func(rival, own Candidate, now time.Duration) bool {
		rivalPeak, ownPeak := rival.latency.peakAt(now), own.latency.peakAt(now)
		if rivalPeak == 0 || ownPeak == 0 { // Without a history, only the load can be compared.
			rivalPeak, ownPeak = 0, 0
		}
		unit := max(own.Weight, rival.Weight)
		cost := func(c Candidate, peak float64) float64 {
			return (peak + float64(latencyFloor)) * (1 + float64(c.backlog())*unit/c.Weight)
		}
		return cost(rival, rivalPeak)*margin < cost(own, ownPeak)
	})
}

// sameInstance keeps to the member that became a favourite last, on any route.
// Without one it draws by weight, so that callers together follow the weights.
func sameInstance(p *pool) picker {
	chosen := p.favourite()
	if chosen == nil {
		chosen = p.members[p.table.Draw(rand.Uint64())].Endpoint
		chosen.favoured.Store(chosen.peer.favourites.Add(1))
	}
	return func(context.Context, routing.Call, time.Duration) *Endpoint { return chosen }
}

func (p *pool) favourite() (favourite *Endpoint) {
	var latest uint32
	for _, member := range p.members {
		if favoured := member.favoured.Load(); favoured > latest {
			favourite, latest = member.Endpoint, favoured
		}
	}
	return favourite
}
