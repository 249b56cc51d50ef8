package loadbalancer

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
)

const (
	watchdogTick = 20 * time.Millisecond
	// An endpoint is probed after a silence of twice its typical latency, within these bounds.
	minSilence = 40 * time.Millisecond
	maxSilence = 200 * time.Millisecond
	// maxProbeGap is how far probes thin out while the same calls wait, as long polls do.
	maxProbeGap = 2 * time.Second
	// suspectAfter is how late a probe's answer is when new calls begin to avoid the endpoint.
	suspectAfter = 40 * time.Millisecond
	restAfter    = time.Second
)

// watchdog finds frozen endpoints, with one goroutine that runs while calls wait.
// It measures time in ticks, so that a pause of this process condemns nobody.
type watchdog struct {
	balancer *Balancer
	clock    atomic.Int64 // the balancer's age at the last tick, or 0 while at rest

	mu      sync.Mutex
	added   []*Endpoint
	running bool
}

// roughNow is the balancer's age to within a tick. While calls flow it reads no clock.
func (w *watchdog) roughNow() time.Duration {
	if ticked := w.clock.Load(); ticked != 0 {
		return time.Duration(ticked)
	}
	return w.balancer.now()
}

// vigil is the watchdog's own notes on one endpoint.
type vigil struct {
	*Endpoint
	load       int64         // at the last tick
	idle       time.Duration // with no call waiting
	silence    time.Duration // with calls waiting, since the last answer or probe
	gap        time.Duration // the least silence before the next probe
	awaited    *probe
	unanswered time.Duration // of awaited
	fastest    time.Duration // of all probes: the distance to the endpoint
	parking    parking
	pace       pace
	halted     bool // awaited was sent because a steady flow of answers stopped
}

func (w *watchdog) watch(e *Endpoint) {
	if e.watched.Swap(true) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running = w.running || w.balancer.spawn(w.run); w.running {
		w.added = append(w.added, e)
	}
}

func (w *watchdog) run() {
	var vigils []*vigil
	for deadline.Sleep(w.balancer.life, watchdogTick) {
		w.clock.Store(int64(w.balancer.now()))
		w.mu.Lock()
		for _, e := range w.added {
			vigils = append(vigils, &vigil{Endpoint: e, load: e.load.Load()})
		}
		w.added = nil
		if w.running = len(vigils) > 0; !w.running {
			w.clock.Store(0)
		}
		w.mu.Unlock()
		if len(vigils) == 0 {
			return
		}
		vigils = slices.DeleteFunc(vigils, func(v *vigil) bool { return !v.tick() })
	}
}

// tick reports whether the endpoint still needs watching.
func (v *vigil) tick() bool {
	load := v.Endpoint.load.Load()
	waiting := load & countMask
	if load>>(2*countBits) != v.load>>(2*countBits) {
		v.silence, v.gap, v.unanswered, v.halted = 0, 0, 0, false
	} else if waiting > v.load&countMask {
		v.gap = 0
	}
	halted := v.pace.tick(v.load, load)
	v.load = load
	v.parking.tick(v.Endpoint)

	switch {
	case v.awaited != nil:
		v.awaitProbe()
	case waiting == 0:
		v.idle += watchdogTick
		return v.idle < restAfter || v.callArrivedAtRest()
	case v.State() != Frozen && v.peer.policy.freezeTimeout > 0 && v.peer.binding.protocol.Probe != nil:
		if v.silence += watchdogTick; halted || v.silence > max(v.gap, min(max(2*v.Latency(), minSilence), maxSilence)) {
			v.suspect.Store(halted) // before the probe, whose answer clears it
			v.awaited, v.unanswered, v.halted = v.probe(), 0, halted
		}
	}
	v.idle = 0
	if v.isSilent() {
		v.raceReads()
	}
	return true
}

func (v *vigil) awaitProbe() {
	select {
	case <-v.awaited.done:
		if v.awaited.expired && v.State() != Frozen && v.waiting() > 0 {
			v.awaited = v.probe() // The ticks of a starved process lag the probe's clock, so the count goes on.
			break
		}
		if took := v.awaited.took; took > 0 && (v.fastest == 0 || took < v.fastest) {
			v.fastest = took
		}
		v.awaited, v.silence, v.gap = nil, 0, min(2*v.silence, maxProbeGap)
		v.suspect.Store(false)
		return
	default:
	}
	v.unanswered += watchdogTick
	// An endpoint that is far away gets longer, but one slow probe must not buy it much.
	timeout := v.peer.policy.freezeTimeout
	distance := min(v.fastest, timeout)
	v.suspect.Store(v.halted || v.unanswered >= suspectAfter+distance)
	if v.unanswered >= timeout+distance && v.State() != Frozen {
		v.eject(Frozen, v.peer.balancer.now(), fmt.Sprintf("silent, and no answer to a probe in %v", v.unanswered))
	}
}

// callArrivedAtRest gives the endpoint up, unless a call slipped in that believes it is watched.
func (v *vigil) callArrivedAtRest() bool {
	v.watched.Store(false)
	return v.waiting() > 0 && !v.watched.Swap(true)
}
