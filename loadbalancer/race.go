package loadbalancer

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
)

// siblingPoll is how often a stuck read looks for a sibling while there is none.
const siblingPoll = 100 * time.Millisecond

// race is a second flight of a call whose attempt is stuck on a frozen endpoint.
// The caller's goroutine stays in that attempt, so a call that is not stuck
// needs no goroutine and no timer. The caller waits for the race to end.
type race struct {
	flight
	cancel    context.CancelFunc // ends the second flight
	stopWait  context.CancelFunc // ends its wait for a sibling
	decided   atomic.Bool        // one side has a final answer
	done      chan struct{}
	inherited int // endpoints that the first flight had tried
}

// sendOnce makes the attempt, where the watchdog can find it if it may be raced.
// It returns the race, if one began.
func (f *flight) sendOnce(attempt *Attempt) (result Result, rival *race) {
	e := attempt.endpoint
	if !f.repeatable || f.retries <= 0 || e.peer.policy.freezeTimeout == 0 || len(f.tried) >= maxAttempts {
		return f.sender.Send(f.ctx, attempt, f.header), nil
	}
	var ctx context.Context
	ctx, attempt.cancel = context.WithCancel(f.ctx)

	e.mu.Lock()
	f.stuck, f.race, f.previous, f.next = attempt, nil, nil, e.reads
	if e.reads != nil {
		e.reads.previous = f
	}
	e.reads = f
	e.mu.Unlock()

	defer func() {
		e.mu.Lock()
		if rival = f.race; rival == nil {
			e.unlist(f)
		}
		e.mu.Unlock()
	}()
	return f.sender.Send(ctx, attempt, f.header), nil
}

// unlist takes a flight off the endpoint's reads. e.mu is held.
func (e *Endpoint) unlist(f *flight) {
	if f.previous != nil {
		f.previous.next = f.next
	} else {
		e.reads = f.next
	}
	if f.next != nil {
		f.next.previous = f.previous
	}
	f.previous, f.next = nil, nil
}

// isSilent reports whether calls that wait on the endpoint may wait for ever. A
// host that refuses connections is alive, and will answer or reset those it has,
// as a server does that is shutting down. Only the text says so in every protocol.
func (e *Endpoint) isSilent() bool {
	if state := e.State(); state != Down {
		return state == Frozen
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return !strings.Contains(e.ejection.reason, "refused")
}

// raceReads starts a race for each read that waits on the endpoint.
func (e *Endpoint) raceReads() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.reads != nil {
		f := e.reads
		e.unlist(f)
		r := &race{done: make(chan struct{}), inherited: len(f.tried), flight: flight{
			sender: f.sender, header: f.header, choices: f.choices, repeatable: true, raced: true,
			untimed: f.untimed, retries: f.retries, tried: slices.Clone(f.tried),
		}}
		r.ctx, r.cancel = context.WithCancel(f.ctx)
		var wait context.Context
		wait, r.stopWait = context.WithCancel(r.ctx)
		f.race = r
		go r.against(wait, e, f.stuck.cancel)
	}
}

func (r *race) against(wait context.Context, frozen *Endpoint, cancelStuck context.CancelFunc) {
	defer close(r.done)
	for wait.Err() == nil && r.sender.CanResend() {
		if frozen.isSilent() {
			if sibling := r.another(Failing); sibling != nil {
				r.run(sibling, frozen.peer.balancer.now())
				break
			}
		}
		deadline.Sleep(wait, siblingPoll)
	}
	if r.best.isFinal() && !r.decided.Swap(true) {
		cancelStuck()
	}
}

// settle tells the race how the stuck attempt ended, and reports whether that one lost.
func (r *race) settle(result Result) (lost bool) {
	r.stopWait()
	if !(answer{reply: result.Reply, outcome: result.Outcome}).isFinal() {
		return r.decided.Load()
	}
	if r.decided.Swap(true) {
		return true
	}
	r.cancel()
	return false
}

// join waits for the race, and takes over what it has.
func (f *flight) join(r *race) {
	<-r.done
	f.tried = append(f.tried, r.tried[r.inherited:]...)
	f.failures = append(f.failures, r.failures...)
	f.retries = r.retries
	if r.best.reply == nil || f.best.isFinal() {
		r.best.discard()
		r.cancel()
		return
	}
	f.keep(r.best)
	own := f.best.attempt.cancel
	f.best.attempt.cancel = func() {
		if own != nil {
			own()
		}
		r.cancel()
	}
}
