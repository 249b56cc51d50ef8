package loadbalancer

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rollcall/rollcall/loadbalancer/internal/alias"
	"github.com/rollcall/rollcall/loadbalancer/routing"
)

const (
	// An endpoint is slow beside a rival when it takes this many times as long, and the margin more.
	slowFactor = 3
	slowMargin = 5 * time.Millisecond
	minSamples = 3

	// An endpoint is busy beside a rival when this many times as many calls wait on it, and the margin more.
	busyFactor = 2
	busyMargin = 2

	// A slow endpoint is measured again after losing this many turns, or after this long.
	retestTurns = 150
	retestAfter = 10 * time.Second

	// An endpoint that is alone in its zone is compared with those in others once it takes this long.
	compareFarFrom = 100 * time.Millisecond
)

// adaptive takes turns by weight, so that shares are exact while instances are
// alike, and gives a turn away only on a clear difference.
func adaptive(p *pool) picker {
	return func(_ context.Context, _ routing.Call, now time.Duration) *Endpoint {
		turn := p.nextTurn()
		own := p.members[turn]
		typical, _ := own.latency.typical()
		if own.waiting() <= busyMargin && typical <= float32(slowMargin) && !own.suspect.Load() {
			return own.Endpoint // No rival could be clearly better.
		}
		// Three tries find the one good instance among a few that are not.
		random, backlog, suspect := rand.Uint64(), own.backlog(), own.suspect.Load()
		for range 3 {
			random = alias.Next(random)
			rival := p.rivalOf(turn, random)
			better := suspect || backlog > busyMargin && own.isBusyBeside(rival) && !rival.isSlowBeside(own.Endpoint)
			if rival.Endpoint == own.Endpoint && len(p.remote) > 0 { // alone in its zone
				rival = p.remote[rand.IntN(len(p.remote))]
				better = suspect || own.isStalled() || typical > float32(compareFarFrom) && rival.needsSamples()
			}
			switch {
			case !better && !rival.outpaces(typical):
			case rival.Endpoint == own.Endpoint || !rival.mayTakeOver(own.Endpoint):
			case better:
				return rival.Endpoint
			case own.isSlowBeside(rival.Endpoint) && !rival.isBusyBeside(own):
				if own.dueRetest(now) {
					return own.Endpoint
				}
				return rival.Endpoint
			}
		}
		return own.Endpoint
	}
}

func (c Candidate) isBusyBeside(rival Candidate) bool {
	return float64(c.backlog()-busyMargin)*rival.Weight >= busyFactor*float64(rival.backlog()+1)*c.Weight
}

func (e *Endpoint) isSlowBeside(rival *Endpoint) bool {
	typical, samples := e.latency.typical()
	return samples >= minSamples && rival.outpaces(typical)
}

// outpaces reports whether the endpoint is known to be clearly quicker than the given time.
func (e *Endpoint) outpaces(nanos float32) bool {
	typical, samples := e.latency.typical()
	return samples >= minSamples && nanos > slowFactor*typical+float32(slowMargin)
}

// needsSamples reports whether the endpoint's latency is unknown, also after the calls under way.
func (e *Endpoint) needsSamples() bool {
	_, samples := e.latency.typical()
	return int(samples)+e.backlog() < minSamples
}

// dueRetest counts a lost turn, and reports whether the endpoint should have it after all.
func (e *Endpoint) dueRetest(now time.Duration) bool {
	skipped, unmeasured := e.latency.skipped.Add(1), now-time.Duration(e.latency.sampledAt.Load())
	due := e.backlog() == 0 && unmeasured > sparseGap && (skipped >= retestTurns || unmeasured > retestAfter)
	if due {
		e.latency.skipped.Store(0)
	}
	return due
}

// notSlow returns the members that would not be passed over for being slow, or
// those in other zones that take the turns of a lone one that is.
func (p *pool) notSlow() []Candidate {
	if len(p.members) == 1 {
		var quicker []Candidate
		for _, far := range p.remote {
			if p.members[0].isSlowBeside(far.Endpoint) {
				quicker = append(quicker, Candidate{far.Endpoint, 1})
			}
		}
		if len(quicker) > 0 {
			return quicker
		}
	}
	var quickest *Endpoint
	for _, member := range p.members {
		if _, samples := member.latency.typical(); samples >= minSamples && (quickest == nil || member.Latency() < quickest.Latency()) {
			quickest = member.Endpoint
		}
	}
	return slices.DeleteFunc(slices.Clone(p.members), func(c Candidate) bool { return quickest != nil && c.isSlowBeside(quickest) })
}
