package loadbalancer

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"
)

// maxAttempts bounds a call's attempts, also those that were never sent.
const maxAttempts = 10

// Sender sends one call in some protocol, as often as [Binding.Do] asks.
type Sender interface {
	// Send makes one attempt, and returns when the answer begins, the attempt fails
	// or ctx ends. A reply may go on using ctx until the attempt is done. If header
	// is not nil, it replaces the call's own, and is read-only. Two attempts of a
	// repeatable call can run at once. Send does not report the attempt.
	Send(ctx context.Context, attempt *Attempt, header map[string][]string) Result
	// CanResend reports whether the whole request can still be sent again.
	CanResend() bool
}

// Do routes a call and sends it, again on other instances as far as that is safe
// and useful. It returns the best reply, which may be an instance's error, with
// its attempt: call [Attempt.Done] when the reply has been read. Without any
// reply, the error is a [*CallError] or says why there was no instance to try.
func (b *Binding) Do(ctx context.Context, call Call, sender Sender) (io.Closer, *Attempt, error) {
	return b.do(ctx, &call, sender, new(flight))
}

// flight is one call under way.
type flight struct {
	ctx        context.Context
	sender     Sender
	header     map[string][]string
	choices    *choices
	repeatable bool
	untimed    bool
	raced      bool // it is the second runner of a race
	retries    int  // left
	tried      []*Endpoint
	failures   []Failure
	best       answer

	first      Attempt
	firstTried [1]*Endpoint

	// While an attempt that may be raced waits, its endpoint's mu guards these.
	previous, next *flight
	stuck          *Attempt
	race           *race
}

// answer is a reply with its attempt, which is not done.
type answer struct {
	reply   io.Closer
	attempt *Attempt
	outcome Outcome
	status  uint16
}

func (a answer) discard() {
	if a.reply != nil {
		_ = a.reply.Close() // Nobody will read it.
		a.attempt.Done()
	}
}

// isFinal reports whether no other instance could do better.
func (a answer) isFinal() bool { return a.reply != nil && a.outcome < Unavailable }

// do is Do with a flight from the caller, who can allocate it along with its own state.
func (b *Binding) do(ctx context.Context, call *Call, sender Sender, f *flight) (io.Closer, *Attempt, error) {
	if hook := b.balancer.observer.Send; hook != nil {
		sender = &observedSender{Sender: sender, hook: hook, call: call.Call}
	}
	observe := b.balancer.observer.Call
	if observe == nil {
		err := f.fly(ctx, b, call, sender)
		return f.best.reply, f.best.attempt, err
	}
	event := CallEvent{
		Protocol: b.protocol.Name, Service: call.Service, Configured: b.balancer.policyOf(call.Service).configured,
		Path: call.Path, Start: time.Now(), Outcome: Unsent, Untimed: call.Untimed,
	}
	event.Err = f.fly(ctx, b, call, sender)
	event.Attempts, event.Duration = len(f.tried), time.Since(event.Start)
	if event.Err == nil {
		event.Outcome, event.Status = f.best.outcome, int(f.best.status)
	} else if len(f.failures) > 0 {
		event.Outcome = f.failures[len(f.failures)-1].Outcome
	}
	observe(ctx, event)
	return f.best.reply, f.best.attempt, event.Err
}

func (f *flight) fly(ctx context.Context, b *Binding, call *Call, sender Sender) error {
	c, err := b.choicesFor(ctx, call)
	if err != nil {
		return refusal{err}
	}
	p, options := c.view.peer, optionsOf(ctx)
	f.ctx, f.sender, f.choices, f.tried = ctx, sender, c, f.firstTried[:0]
	f.header, _ = b.balancer.router.Outgoing(ctx, call.Call, c.key.route)
	f.repeatable = call.Read || options.repeatable || p.policy.retryWrites
	f.untimed = call.Untimed
	p.budget.earn()

	now := b.balancer.watchdog.roughNow()
	if f.retries = valueOr(options.retries, p.policy.retries); f.retries <= 0 {
		f.send(c.pick(ctx, call, now, false), now)
	} else {
		f.run(c.pick(ctx, call, now, f.repeatable), now)
	}
	if f.best.reply == nil {
		return &CallError{Service: p.service, Failures: f.failures}
	}
	return nil
}

// run tries e, then others until there is an answer or no reason to go on.
func (f *flight) run(e *Endpoint, now time.Duration) {
	for {
		outcome := f.send(e, now)
		if f.best.isFinal() {
			return
		}
		if e = f.nextAfter(e, outcome); e == nil {
			return
		}
		now = e.peer.balancer.now()
	}
}

// send makes one attempt, and keeps its reply if that is the best so far.
func (f *flight) send(e *Endpoint, now time.Duration) Outcome {
	attempt := &f.first
	if attempt.endpoint != nil {
		attempt = new(Attempt)
	}
	f.tried = append(f.tried, e)
	attempt.number, attempt.raced, attempt.repeatable = uint8(len(f.tried)), f.raced, f.repeatable
	attempt.untimed = f.untimed
	attempt.begin(f.ctx, e, now)

	result, rival := f.sendOnce(attempt)
	lost := rival != nil && rival.settle(result)
	if lost || result.Reply == nil && gaveUp(f.ctx) && !result.Outcome.notSent() {
		result.Outcome = Abandoned
	}
	attempt.Report(result)
	if result.Outcome != Answered {
		f.failures = append(f.failures, Failure{Instance: e.record().ID, Addr: e.addr, Outcome: result.Outcome, Err: result.Err})
	}
	switch own := (answer{result.Reply, attempt, result.Outcome, result.Status}); {
	case own.reply == nil:
		attempt.Done()
	case lost:
		own.discard()
	default:
		f.keep(own)
	}
	if rival != nil {
		f.join(rival)
	}
	return result.Outcome
}

func (f *flight) keep(better answer) {
	f.best.discard()
	f.best = better
}

// nextAfter returns the endpoint for another attempt, or nil if there must be none.
func (f *flight) nextAfter(failed *Endpoint, outcome Outcome) *Endpoint {
	if gaveUp(f.ctx) || len(f.tried) >= maxAttempts || !f.sender.CanResend() {
		return nil
	}
	if outcome.notSent() { // It cost no instance anything, so it costs the call nothing.
		e := f.another(Frozen)
		if outcome == Unsent && (e == nil || e.State() > failed.State()) && f.timesTried(failed) < 3 {
			return failed
		}
		if (e == nil || e.State() >= Down) && f.wasCutShort(failed) {
			return failed
		}
		return e
	}
	if !f.repeatable || f.retries <= 0 || outcome != Unavailable && outcome != Broken {
		return nil
	}
	worst := Leaving
	if outcome == Broken { // With no answer at all, an instance that often fails is worth a try.
		worst = Failing
	}
	e := f.another(worst)
	if e == nil && outcome == Broken && f.timesTried(failed) == 1 && failed.State() <= worst && !failed.retired.Load() {
		e = failed // It may have been only the connection.
	}
	if e == nil || outcome == Unavailable && e.keepsFailing() {
		return nil
	}
	if !f.affordsRetry(failed, outcome) {
		return nil
	}
	f.retries--
	return e
}

// affordsRetry settles a retry with the budget. Calls that were caught on an
// instance when it went out are never refused: it gets no more, so they cannot
// grow into a storm.
func (f *flight) affordsRetry(failed *Endpoint, outcome Outcome) bool {
	p := failed.peer
	switch state := failed.State(); {
	case failed.retired.Load() || state != Healthy && state != Failing:
		return true
	case state > f.choices.poolAt(p.balancer.now()).worst:
		p.budget.borrow()
		return true
	}
	return p.budget.spend() || outcome == Broken && failed.provesDown(f.ctx)
}

// wasCutShort reports whether the endpoint's link gave up the call's one attempt on it.
// A link does that for all its calls, as it does not know their routes.
func (f *flight) wasCutShort(e *Endpoint) bool {
	return f.timesTried(e) == 1 && !e.retired.Load() && slices.ContainsFunc(f.failures, func(failure Failure) bool {
		return failure.Addr == e.addr && errors.Is(failure.Err, ErrDialGivenUp)
	})
}

func (f *flight) timesTried(e *Endpoint) (times int) {
	for _, tried := range f.tried {
		if tried == e {
			times++
		}
	}
	return times
}

// another returns an untried endpoint from the latest list, or nil.
func (f *flight) another(worst State) *Endpoint {
	p := f.choices.view.peer
	latest := p.view.Load().choicesFor(f.choices.key)
	if latest.err != nil {
		return nil
	}
	f.choices = latest
	return latest.another(p.balancer.now(), f.tried, worst)
}
