package loadbalancer

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/rollcall/rollcall/loadbalancer/routing"
)

const (
	// Keys fall into this many slots, and instances own slots.
	hashSlots = 1 << 16
	// Above this many members, a slot's owner is remembered.
	hashMemoFrom = 16
	// hashSlack is the calls in flight that an instance may have above its bound,
	// so that keys stay put under light load.
	hashSlack    = 8
	hashOverflow = 8
)

// consistentHash is weighted rendezvous hashing: a slot belongs to the member
// that scores best for it, so a change moves only the slots that it must.
func consistentHash(p *pool) picker {
	peer := p.choices.view.peer
	keyless := adaptive(p)
	var owners []atomic.Uint32 // index + 1, by slot
	if len(p.members) > hashMemoFrom && p.choices.early {
		owners = make([]atomic.Uint32, hashSlots)
	}
	ownerOf := func(slot uint64) Candidate {
		if owners == nil {
			return p.members[p.bestFor(slot)]
		}
		if owners[slot].Load() == 0 {
			owners[slot].Store(uint32(p.bestFor(slot)) + 1)
		}
		return p.members[owners[slot].Load()-1]
	}
	return func(ctx context.Context, call routing.Call, now time.Duration) *Endpoint {
		key := peer.policy.hashKeyOf(ctx, call)
		if key == "" {
			return keyless(ctx, call, now)
		}
		hash := xxhash.Sum64String(key)
		boundPerWeight := peer.policy.maxLoad * float64(peer.inFlight.Load()) / p.table.Total()
		for range hashOverflow {
			if owner := ownerOf(hash % hashSlots); peer.policy.maxLoad == 0 || float64(owner.InFlight()) < boundPerWeight*owner.Weight+hashSlack {
				return owner.Endpoint
			}
			hash = mix(hash) // A hot key always overflows to the same instances.
		}
		return keyless(ctx, call, now)
	}
}

func (p *policy) hashKeyOf(ctx context.Context, call routing.Call) string {
	key := optionsOf(ctx).hashKey
	if key == "" && p.hashHeader != "" {
		key = call.Header.Get(p.hashHeader)
	}
	if key == "" && p.hashCookie != "" {
		key = call.Header.Cookie(p.hashCookie)
	}
	return key
}

func (p *pool) bestFor(slot uint64) (best int) {
	seed, even := mix(slot), p.table.IsEven()
	bestScore := math.Inf(-1)
	for i, member := range p.members {
		score := (float64(mix(member.hash^seed)>>12) + 0.5) / (1 << 52)
		if !even { // With even weights this would not change the order.
			score = math.Log(score) / member.Weight
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	return best
}

// mix is the SplitMix64 step: every bit of the result depends on every bit of x.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
