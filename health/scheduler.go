package health

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
)

// stopPatience is how long Follow waits for a check that it has cancelled.
const stopPatience = 100 * time.Millisecond

// Follow checks one target until ctx ends. See [Scheduler.Follow].
func Follow(ctx context.Context, checker Checker, options Options, changed func(err error)) {
	NewScheduler(options).Follow(ctx, checker, changed)
}

// Scheduler checks any number of targets, with a shared bound on how many checks
// run at once. It has no goroutine of its own and needs no closing.
type Scheduler struct {
	options Options
	slots   chan struct{}
	// Targets that timed out last time get only half of the slots, however many they are.
	slowSlots chan struct{}
}

// NewScheduler returns a scheduler. An option that is out of range gets its default.
func NewScheduler(options Options) *Scheduler {
	options = options.complete()
	return &Scheduler{options, make(chan struct{}, options.Concurrency), make(chan struct{}, max(options.Concurrency/2, 1))}
}

// Follow checks the target at once, then again and again, and returns when ctx ends.
//
// It calls changed with the first result and then at each change of state: with nil
// for healthy, or else the last failure. A target that has never been healthy needs
// only one pass. The calls come from the caller's goroutine, and delay only this target.
//
// A check that panics has failed. One that ignores its context has timed out at
// each turn until it returns, is not started again meanwhile, and does not hold up
// the return of Follow.
func (s *Scheduler) Follow(ctx context.Context, checker Checker, changed func(err error)) {
	if _, exempt := checker.(Exempt); exempt {
		changed(nil)
		<-ctx.Done()
		return
	}
	t := target{checker: checker, timeout: s.options.Timeout}
	defer t.settle()
	var state verdict
	interval, slow := s.options.Interval, false
	head := rand.N(interval/2 + 1) // Targets that start together drift apart.
	for {
		release := s.admit(ctx, slow)
		if release == nil {
			return
		}
		began := time.Now()
		err := t.check(ctx)
		took := time.Since(began)
		release()
		if ctx.Err() != nil {
			return
		}
		if state.add(err, s.options) {
			changed(err)
		}
		interval, slow = s.options.nextInterval(interval, took, err), isSlow(err)
		if !deadline.Sleep(ctx, time.Until(began.Add(interval-head))) {
			return
		}
		head = 0
	}
}

// admit waits for a slot. It returns nil if ctx ends first.
func (s *Scheduler) admit(ctx context.Context, slow bool) (release func()) {
	take := func(slots chan struct{}) bool {
		select {
		case slots <- struct{}{}:
			return true
		case <-ctx.Done():
			return false
		}
	}
	if ctx.Err() != nil || slow && !take(s.slowSlots) {
		return nil
	}
	admitted := take(s.slots)
	release = func() {
		if admitted {
			<-s.slots
		}
		if slow {
			<-s.slowSlots
		}
	}
	if !admitted {
		release()
		return nil
	}
	return release
}

// verdict turns results into a state.
type verdict struct {
	known, healthy, wasHealthy bool
	against                    int // results in a row that contradict the state
}

func (v *verdict) add(err error, options Options) (changed bool) {
	passed := err == nil
	if v.known && passed == v.healthy {
		v.against = 0
		return false
	}
	v.against++
	needed := 1
	switch {
	case passed && v.wasHealthy:
		needed = options.Passes
	case !passed && v.known && (options.CountEveryFailure || !IsDefinite(err)):
		needed = options.Failures
	}
	if v.against < needed {
		return false
	}
	*v = verdict{known: true, healthy: passed, wasHealthy: v.wasHealthy || passed}
	return true
}

// target runs a checker that need not be well behaved.
type target struct {
	checker Checker
	timeout time.Duration
	running chan error // of a check that was given up on; nil if there is none
}

func (t *target) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	if t.running != nil {
		select {
		case <-t.running: // Too late to count.
		case <-ctx.Done():
			return fmt.Errorf("%w: an earlier check is still running", ErrTimeout)
		}
	}
	result := make(chan error, 1)
	t.running = result
	go func() {
		err := errors.New("the check ended its goroutine")
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the check panicked: %v\n%s", cause, debug.Stack())
			}
			result <- err
		}()
		err = t.checker.Check(ctx)
	}()
	select {
	case err := <-result:
		t.running = nil
		// By the clock: a connection's deadline can fire before that of ctx.
		if end, _ := ctx.Deadline(); err == nil || time.Now().Before(end) {
			return err
		}
	case <-ctx.Done():
	}
	return fmt.Errorf("%w after %s", ErrTimeout, t.timeout)
}

// settle gives a cancelled check a moment, so that what it uses can then be closed.
func (t *target) settle() {
	if t.running != nil {
		select {
		case <-t.running:
		case <-time.After(stopPatience):
		}
	}
}
