package loadbalancer

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/rollcall/rollcall/registration"
)

// State is what the balancer's own calls have shown of an instance. One that is
// not healthy gets calls only as trials, or when there is no better one.
type State uint8

// The states, from best to worst.
const (
	Healthy State = iota // takes calls
	Leaving              // said that it is shutting down
	Failing              // answers with errors
	Down                 // cannot be connected to
	Frozen               // answers nothing, not even a probe
)

// String returns the state's name in lower case.
func (s State) String() string { return nameOf(s, "healthy", "leaving", "failing", "down", "frozen") }

// MarshalText writes the name that [State.String] returns.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads the name that [State.String] returns.
func (s *State) UnmarshalText(text []byte) error {
	for state := Healthy; state <= Frozen; state++ {
		if state.String() == string(text) {
			*s = state
			return nil
		}
	}
	return fmt.Errorf("unknown state %.80q", text)
}

func nameOf[T ~uint8](value T, names ...string) string {
	if int(value) >= len(names) {
		return fmt.Sprintf("unknown (%d)", uint8(value))
	}
	return names[value]
}

const (
	fullRate   = 1 << 16
	rateWindow = 32 // calls
	// An instance that fails this often, though not in a row, is ejected if its siblings do not.
	outlierRate = fullRate / 5
	// writeTrialDelay is how long a trial waits for a read, whose failure the caller would not see.
	writeTrialDelay = time.Second
)

// ejection is the history of an endpoint that has been unhealthy.
type ejection struct {
	reason   string
	since    time.Duration // when the state last changed
	rounds   int           // time-outs served without a long spell of health
	reviving bool          // a goroutine is probing it
}

// State returns the endpoint's health.
func (e *Endpoint) State() State { return State(e.state.Load()) }

// succeeded notes a good answer to a call that began at the given time.
func (e *Endpoint) succeeded(began time.Duration) {
	if e.failures.Load() != 0 {
		e.failures.Store(0)
	}
	if rate := e.failRate.Load(); rate != 0 {
		e.failRate.Store(rate * (rateWindow - 1) / rateWindow)
	}
	if e.State() != Healthy {
		// An answer to an older call says nothing new, except that it is not frozen.
		e.restoreIf(func(state State, since time.Duration) bool { return began > since || state == Frozen })
	}
}

// failed notes an error. A time-out is not counted in a row, as the caller chose the deadline.
func (e *Endpoint) failed(began time.Duration, inRow bool, cause error) {
	rate := e.failRate.Load()
	rate += (fullRate - rate) / rateWindow
	e.failRate.Store(rate)
	e.failedAt.Store(int64(e.peer.balancer.now()))
	limit := e.peer.policy.failures
	if limit == 0 {
		return
	}
	run := 0
	if inRow {
		run = int(e.failures.Add(1))
	}
	switch {
	case run >= limit && (e.State() != Healthy || !e.failsLikeItsSiblings(run)):
		e.eject(Failing, began, fmt.Sprintf("%d failures in a row, the last: %v", run, cause))
	case rate > outlierRate && e.State() == Healthy && int(e.failRate.Load()) > limit*fullRate/rateWindow && e.siblingsFailRate() < rate/4:
		e.eject(Failing, began, fmt.Sprintf("fails far more often than its siblings, lately: %v", cause))
	}
}

// eject takes the endpoint out of rotation, on the evidence of a call or probe
// that began at the given time.
func (e *Endpoint) eject(state State, began time.Duration, reason string) {
	p := e.peer
	now := p.balancer.now()
	e.mu.Lock()
	if e.ejection == nil {
		e.ejection = &ejection{since: -1}
	}
	history, was := e.ejection, e.State()
	if was == state || began < history.since && (was == Healthy || state < was) { // no news, or old news
		e.mu.Unlock()
		return
	}
	if was == Healthy && now-history.since > p.policy.maxEjectFor {
		history.rounds = 0
	}
	history.reason, history.since = reason, now
	byProbe := state >= Down && p.binding.protocol.Probe != nil
	if byProbe {
		e.trialAt.Store(int64(never))
	} else {
		e.postponeTrial(now)
	}
	e.state.Store(uint32(state))
	e.favoured.Store(0)
	p.epoch.Add(1)
	if byProbe && !history.reviving {
		history.reviving = p.balancer.spawn(e.revive)
	}
	e.mu.Unlock()

	if link := e.link.Load(); link != nil && state != Failing {
		(*link).Reset()
	}
	e.announce(was, state, reason)
}

// postponeTrial starts the next, longer time-out. e.mu is held.
func (e *Endpoint) postponeTrial(now time.Duration) {
	policy := e.peer.policy
	timeout := min(policy.ejectFor<<min(e.ejection.rounds, 16), policy.maxEjectFor)
	e.ejection.rounds++
	e.trialAt.Store(int64(now + jittered(timeout)))
}

func jittered(d time.Duration) time.Duration {
	return time.Duration(float64(d) * (0.8 + 0.4*rand.Float64()))
}

// claimTrial reports whether a call may try the ejected endpoint. One may in each time-out.
func (e *Endpoint) claimTrial(now time.Duration, repeatable bool) bool {
	dueBy := now
	if !repeatable {
		dueBy -= writeTrialDelay
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.State() == Healthy {
		return true
	}
	if time.Duration(e.trialAt.Load()) > dueBy {
		return false
	}
	e.postponeTrial(now)
	e.peer.epoch.Add(1)
	return true
}

func (e *Endpoint) restoreIf(applies func(state State, since time.Duration) bool) {
	e.mu.Lock()
	was := e.State()
	if was == Healthy || !applies(was, e.ejection.since) {
		e.mu.Unlock()
		return
	}
	e.ejection.reason, e.ejection.since = "", e.peer.balancer.now()
	if was != Failing {
		e.ejection.rounds = 0
		e.failures.Store(0)
	}
	e.failRate.Store(0)
	e.state.Store(uint32(Healthy))
	e.peer.epoch.Add(1)
	e.mu.Unlock()
	e.announce(was, Healthy, "")
}

// registeredAgain takes a new record. A process that restarts in place keeps its
// ID and address, so what was known of the old process's end no longer holds.
func (e *Endpoint) registeredAgain(instance *registration.Instance) {
	e.setRecord(instance)
	e.restoreIf(func(state State, _ time.Duration) bool { return state == Leaving || state == Down })
}

func (e *Endpoint) announce(was, state State, reason string) {
	p := e.peer
	if e.retired.Load() {
		return
	}
	switch {
	case state == Leaving || was == Leaving: // part of every deploy
		p.logChange(slog.LevelDebug, "instance is "+state.String(), e)
	case state == Healthy:
		p.logChange(slog.LevelInfo, "instance takes calls again", e)
	default:
		p.logChange(slog.LevelWarn, "instance ejected", e, slog.String("state", state.String()), slog.String("reason", reason))
	}
	if observe := p.balancer.observer.State; observe != nil {
		observe(StateEvent{Protocol: p.binding.protocol.Name, Endpoint: e, From: was, To: state, Reason: reason})
	}
}
