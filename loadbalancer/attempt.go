package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"
)

// Outcome is what came of an attempt, in terms that all protocols share.
type Outcome uint8

// The outcomes. A call moves to another instance after Unreachable and Unsent,
// and a repeatable one also after Unavailable and Broken.
const (
	Answered    Outcome = iota // the application answered, if only to refuse the request
	Faulted                    // it answered with a fault of its own: 500, gRPC Internal
	Unavailable                // it answered that it cannot serve: 502, 503, gRPC Unavailable
	Broken                     // the connection failed, and the call may have run
	Unreachable                // no connection could be made, so the call was not sent
	Unsent                     // the call provably did not run, though the instance may be well
	Abandoned                  // the caller gave up, or its request was at fault
)

// String returns the outcome's name in lower case.
func (o Outcome) String() string {
	return nameOf(o, "answered", "faulted", "unavailable", "broken", "unreachable", "unsent", "abandoned")
}

func (o Outcome) notSent() bool  { return o == Unreachable || o == Unsent }
func (o Outcome) isAnswer() bool { return o <= Unavailable }

// gaveUp reports whether ctx has ended. Others who watch its deadline, such as
// an http.Client, can act a moment before it does.
func gaveUp(ctx context.Context) bool {
	deadline, set := ctx.Deadline()
	return ctx.Err() != nil || set && time.Until(deadline) <= 0
}

// Result is a protocol's report of one attempt.
type Result struct {
	// Outcome says what came of it.
	Outcome Outcome
	// Status is the answer's HTTP status or gRPC code, for an [Observer].
	Status uint16
	// Reply is the answer, in the protocol's own form, or nil. The balancer closes one that the caller will not get.
	Reply io.Closer
	// Err says what went wrong, unless the outcome is [Answered].
	Err error
	// Leaving is the answer's drain mark, if it has one.
	Leaving string
}

// Attempt is one try of a call on one endpoint. It is not safe for concurrent use.
type Attempt struct {
	ctx        context.Context
	endpoint   *Endpoint
	cancel     context.CancelFunc // nil unless it may be raced
	began      time.Duration
	number     uint8
	raced      bool
	repeatable bool
	timed      bool // began is exact
	untimed    bool // as the call says
	reported   bool
	done       bool
}

// Endpoint returns the endpoint to call.
func (a *Attempt) Endpoint() *Endpoint { return a.endpoint }

// timedOneIn is how many calls to a quick endpoint go by for each that is timed.
// Two reads of the clock cost as much as the rest of a pick. A call that turns
// out slow is still noticed, by the watchdog's clock.
const timedOneIn = 16

func (a *Attempt) begin(ctx context.Context, e *Endpoint, roughNow time.Duration) {
	a.ctx, a.endpoint, a.began = ctx, e, roughNow
	answers := e.load.Add(oneWaiting+oneOpen) >> (2 * countBits)
	if a.timed = answers%timedOneIn == 0 || e.peer.timesAll || !e.latency.isQuick() || e.State() != Healthy; a.timed {
		a.began = e.peer.balancer.now()
	}
	if a.untimed {
		e.untimed.Add(1)
	}
	if e.peer.countsLoad {
		e.peer.inFlight.Add(1)
	}
	if !e.watched.Load() {
		e.peer.balancer.watchdog.watch(e)
	}
}

// Report says what came of an attempt from [Binding.Pick], as soon as that is
// known. Only the first report counts.
func (a *Attempt) Report(result Result) {
	if a.reported {
		return
	}
	a.reported = true
	e := a.endpoint
	b := e.peer.balancer
	if result.Outcome.isAnswer() {
		e.load.Add(oneAnswer - oneWaiting)
	} else {
		e.load.Add(-oneWaiting)
	}
	if a.untimed {
		e.untimed.Add(-1)
	}
	var took time.Duration
	if a.timed || b.watchdog.roughNow()-a.began > 3*watchdogTick/2 {
		now := b.now()
		// A quick failure must not pass for speed, but a slow one is slowness too.
		if took = now - a.began; !a.untimed && (result.Outcome == Answered || !result.Outcome.notSent() && took > cmp.Or(e.Latency(), sparseGap)) {
			e.latency.add(took, now, e.peer.policy.strategyName == PeakEWMA)
		}
		if !a.untimed && (took >= parkAfter || !result.Outcome.isAnswer()) {
			e.unpark()
		}
	}
	a.judge(&result)
	if observe := b.observer.Attempt; observe != nil {
		observe(a.ctx, AttemptEvent{
			Protocol: e.peer.binding.protocol.Name, Endpoint: e, Number: int(a.number), Raced: a.raced,
			Start: b.born.Add(a.began), Duration: took, Outcome: result.Outcome,
			Status: int(result.Status), Untimed: a.untimed, Err: result.Err,
		})
	}
}

func (a *Attempt) judge(result *Result) {
	e := a.endpoint
	if result.Leaving != "" && e.record().IsNamedBy(result.Leaving) {
		e.eject(Leaving, a.began, "it is shutting down")
		return
	}
	if result.Outcome != Answered && result.Err == nil {
		result.Err = errors.New(result.Outcome.String())
	}
	switch result.Outcome {
	case Answered:
		e.succeeded(a.began)
	case Faulted, Unavailable, Broken:
		e.failed(a.began, true, result.Err)
	case Unreachable:
		if e.State() != Frozen {
			e.eject(Down, a.began, result.Err.Error())
		}
	case Abandoned:
		if deadline, set := a.ctx.Deadline(); set && time.Until(deadline) <= 0 {
			e.failed(a.began, false, result.Err)
		}
	case Unsent:
	}
}

// Done ends the attempt, once its reply has been read or given up. One that was
// not reported counts as abandoned. A second Done does nothing.
func (a *Attempt) Done() {
	if a.done {
		return
	}
	a.done = true
	if !a.reported {
		a.Report(Result{Outcome: Abandoned})
	}
	e := a.endpoint
	e.load.Add(-oneOpen)
	if e.peer.countsLoad {
		e.peer.inFlight.Add(-1)
	}
	if a.cancel != nil {
		a.cancel()
	}
	if e.retired.Load() {
		e.releaseIfRetired()
	}
}
