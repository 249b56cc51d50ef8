package drill

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Report is what came of a drill.
type Report struct {
	Reads, Writes Count
	// Losses lists the calls that failed, in the order in which they did.
	Losses []Loss
	// Shares holds the number of calls that reached each instance, in order of first start.
	Shares []int
	// Ejections is what the callers that are an [Ejector] counted.
	Ejections int
	// P99 is of the calls that began during the fault, in the drills that time them.
	P99 time.Duration
	// Stall is the furthest that the calls fell behind schedule. A long one means a busy machine.
	Stall time.Duration
	// Back is the time from the end of an outage until every instance was listed again.
	Back time.Duration
	// Killed is when the instance was gone, in [Kill].
	Killed time.Time
}

// Count holds the figures for one kind of call.
type Count struct {
	// Made is how many calls were made, and Lost how many of them failed.
	Made, Lost int
	// Received is how often a server got one, and Refused how often it answered 503.
	Received, Refused int
	// Twice is how many ran more than once.
	Twice int
	// Phantom is how many succeeded, yet are in no ledger.
	Phantom int
}

// Loss is a call that failed.
type Loss struct {
	Call
	Began time.Time
	Took  time.Duration
	Err   string
	// Refused says that the caller saw a server's 503.
	Refused bool
	// Ran says that a server had begun to run it.
	Ran bool
}

// All adds up reads and writes.
func (r Report) All() Count {
	a, b := r.Reads, r.Writes
	return Count{a.Made + b.Made, a.Lost + b.Lost, a.Received + b.Received, a.Refused + b.Refused, a.Twice + b.Twice, a.Phantom + b.Phantom}
}

// CountLosses returns how many losses match.
func (r Report) CountLosses(match func(Loss) bool) int {
	return len(slices.DeleteFunc(slices.Clone(r.Losses), func(l Loss) bool { return !match(l) }))
}

// String gives the figures and the first losses of each kind.
func (r Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "reads %+v\nwrites %+v\nshares %v, %d ejections, longest stall %s", r.Reads, r.Writes, r.Shares, r.Ejections, r.Stall.Round(time.Millisecond))
	shown := map[Kind]int{}
	for _, l := range r.Losses {
		if shown[l.Kind]++; shown[l.Kind] <= 8 {
			fmt.Fprintf(&text, "\nlost: %s %s at %s after %s (ran: %t): %s", l.Protocol, l.Kind, l.Began.Format(clock), l.Took.Round(time.Millisecond), l.Ran, l.Err)
		}
	}
	return text.String()
}

func (r *Report) count(kind Kind) *Count {
	if kind == Read {
		return &r.Reads
	}
	return &r.Writes
}

// tally is the callers' side of a report. It does not grow with calls that succeed,
// unless they are timed, so that a soak can watch the heap.
type tally struct {
	lastID atomic.Uint64

	mu        sync.Mutex
	sofar     Report
	timedFrom time.Time
	latencies []time.Duration
}

func (t *tally) noteStall(late time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sofar.Stall = max(t.sofar.Stall, late)
}

func (t *tally) startTiming() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timedFrom = time.Now()
}

func (t *tally) add(call Call, began time.Time, err error) {
	took := time.Since(began)
	t.mu.Lock()
	defer t.mu.Unlock()
	count := t.sofar.count(call.Kind)
	count.Made++
	if err != nil {
		count.Lost++
		t.sofar.Losses = append(t.sofar.Losses, Loss{Call: call, Began: began, Took: took, Err: err.Error(), Refused: errors.Is(err, ErrRefused)})
	}
	if !t.timedFrom.IsZero() && !began.Before(t.timedFrom) {
		t.latencies = append(t.latencies, took)
	}
}

// report joins the tally with the servers' ledgers, once every call has ended.
func (t *tally) report(ledgers [][]entry) Report {
	r := t.sofar
	r.Reads.Phantom, r.Writes.Phantom = r.Reads.Made-r.Reads.Lost, r.Writes.Made-r.Writes.Lost
	runs := map[uint64]int{}
	for _, entries := range ledgers {
		r.Shares = append(r.Shares, len(entries))
		for _, e := range entries {
			count := r.count(e.kind)
			count.Received++
			if !e.ran {
				count.Refused++
				continue
			}
			switch runs[e.id]++; runs[e.id] {
			case 1:
				count.Phantom--
			case 2:
				count.Twice++
			}
		}
	}
	for i, loss := range r.Losses {
		if runs[loss.ID] > 0 {
			r.Losses[i].Ran = true
			r.count(loss.Kind).Phantom++ // It was counted off above, yet is no success.
		}
	}
	if len(t.latencies) > 0 {
		slices.Sort(t.latencies)
		r.P99 = t.latencies[len(t.latencies)*99/100]
	}
	return r
}
