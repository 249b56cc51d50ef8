package drill

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// traffic is one caller in an open loop: calls begin on schedule, however the earlier ones fare.
type traffic struct {
	caller Caller
	// lull is read-locked by each call. Its holder sees none in flight, and none begins.
	lull sync.RWMutex
	// stop begins no more calls and waits for those in flight. close also closes the caller.
	stop, close func()
}

func (s *scene) call(spec CallerSpec) *traffic {
	caller := s.Subject.Dial(s.t, spec)
	tr := &traffic{caller: caller}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var inFlight atomic.Int64
	running.Go(func() {
		// At random, as turns could fall in step with a balancer's own.
		mix := rand.New(rand.NewPCG(1, 1))
		every(ctx, time.Second/time.Duration(s.Rate), func(late time.Duration) {
			s.tally.noteStall(late)
			if s.MaxInFlight > 0 && (inFlight.Load() >= int64(s.MaxInFlight) || late > time.Second) || !tr.lull.TryRLock() {
				return
			}
			inFlight.Add(1)
			call := Call{s.Protocols[mix.IntN(len(s.Protocols))], s.Kinds[mix.IntN(len(s.Kinds))], s.tally.lastID.Add(1)}
			running.Go(func() {
				defer tr.lull.RUnlock()
				defer inFlight.Add(-1)
				ctx, cancel := context.WithTimeout(context.Background(), s.Deadline)
				defer cancel()
				began := time.Now()
				s.tally.add(call, began, caller.Call(ctx, call))
			})
		})
	})

	tr.stop = func() { cancel(); running.Wait() }
	tr.close = sync.OnceFunc(func() { tr.stop(); caller.Close() })
	s.t.Cleanup(tr.close)
	s.traffic = append(s.traffic, tr)
	return tr
}

// every calls do once for each interval until ctx ends, and catches up when it is late.
func every(ctx context.Context, interval time.Duration, do func(late time.Duration)) {
	for due := time.Now(); ctx.Err() == nil; due = due.Add(interval) {
		time.Sleep(time.Until(due))
		do(time.Since(due))
	}
}
