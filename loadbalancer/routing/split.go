package routing

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

const (
	wholeParts = 10_000 // hundredths of a percent
	maxShares  = 100
)

// split divides calls among targets, before any instance is looked at.
type split struct {
	shares []share // sorted by target, so that the order in the config moves nobody
	sticky []source
	// A round is the fewest calls in which each share comes out whole.
	round, stride, seed uint64
	turn                atomic.Uint64
}

type share struct {
	target *target
	parts  uint64 // of wholeParts
	end    uint64 // of its places in a round
}

func partsOf(percent float64) (parts uint64, exact bool) {
	rounded := math.Round(percent * 100)
	return uint64(rounded), percent >= 0 && percent <= 100 && math.Abs(percent*100-rounded) < 1e-6
}

func checkSplit(shares []Share) error {
	if len(shares) > maxShares {
		return fmt.Errorf("split: %w: %d shares, and the limit is %d", ErrInvalid, len(shares), maxShares)
	}
	var sum uint64
	for i, s := range shares {
		parts, exact := partsOf(s.Percent)
		if !exact {
			return fmt.Errorf("split: %w: percent %v is not from 0 to 100 in steps of 0.01", ErrInvalid, s.Percent)
		}
		if err := s.check(); err != nil {
			return fmt.Errorf("split[%d]: %w", i, err)
		}
		sum += parts
	}
	if sum != wholeParts {
		return fmt.Errorf("split: %w: the shares add up to %v percent, not 100", ErrInvalid, float64(sum)/100)
	}
	return nil
}

func (s *settings) splitOf(r Rule, common *target) (*split, error) {
	sp := &split{seed: rand.Uint64()}
	unit := uint64(wholeParts)
	for i, given := range r.Split {
		to, err := s.targetOf(given.Target, common)
		if err != nil {
			return nil, fmt.Errorf("split[%d]: %w", i, err)
		}
		parts, _ := partsOf(given.Percent)
		sp.shares, unit = append(sp.shares, share{target: to, parts: parts}), gcd(unit, parts)
	}
	slices.SortStableFunc(sp.shares, func(a, b share) int { return strings.Compare(a.target.String(), b.target.String()) })
	for i := range sp.shares {
		sp.round += sp.shares[i].parts / unit
		sp.shares[i].end = sp.round
	}
	// Steps of the golden ratio spread each share evenly over the round.
	for sp.stride = uint64(float64(sp.round) / math.Phi); gcd(sp.stride, sp.round) != 1; {
		sp.stride++
	}
	if r.Sticky.Header != "" {
		sp.sticky = append(sp.sticky, s.headerSource(r.Sticky.Header))
	}
	if r.Sticky.Cookie != "" {
		sp.sticky = append(sp.sticky, source{kind: fromCookie, name: r.Sticky.Cookie})
	}
	if r.Sticky.Query != "" {
		sp.sticky = append(sp.sticky, source{kind: fromQuery, name: r.Sticky.Query})
	}
	return sp, nil
}

func (sp *split) targetOf(req *request) *target {
	if key := sp.keyOf(req); key != "" {
		return sp.byKey(key)
	}
	return sp.byTurn()
}

func (sp *split) keyOf(req *request) string {
	key := req.wishes.splitKey
	for i := 0; key == "" && i < len(sp.sticky); i++ {
		key, _ = sp.sticky[i].read(req)
	}
	return key
}

// byTurn visits each place once in a round. Each round starts at a random
// place, or a handler's second call, say, could miss a share for ever.
func (sp *split) byTurn() *target {
	turn := sp.turn.Add(1) - 1
	place := (turn%sp.round*sp.stride + mix(sp.seed+turn/sp.round)>>32) % sp.round
	at := 0
	for place >= sp.shares[at].end {
		at++
	}
	return sp.shares[at].target
}

// byKey is weighted rendezvous hashing: unlike ranges, it lets a share of any
// position grow without losing a user. Processes of different releases must
// agree on the result, so the arithmetic here must never change.
func (sp *split) byKey(key string) *target {
	hash := xxhash.Sum64String(key)
	var winner *target
	best := math.Inf(-1)
	for i, s := range sp.shares {
		if s.parts == 0 {
			continue
		}
		draw := (float64(mix(hash+uint64(i))>>12) + 0.5) / (1 << 52)
		if score := math.Log(draw) / float64(s.parts); score > best {
			winner, best = s.target, score
		}
	}
	return winner
}

// mix is SplitMix64's output for the nth step.
func mix(n uint64) uint64 {
	n *= 0x9e3779b97f4a7c15
	n = (n ^ n>>30) * 0xbf58476d1ce4e5b9
	n = (n ^ n>>27) * 0x94d049bb133111eb
	return n ^ n>>31
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
