package autoregister

import (
	"context"
	"fmt"
	"time"
)

const (
	// quietPeriod without a call ends a drain whose callers heard the news on time.
	quietPeriod = 500 * time.Millisecond
	// lateQuietPeriod takes its place once a call has come after they should all have heard.
	lateQuietPeriod = 3 * time.Second
	// newsTime is the least time that callers are given before they count as late.
	newsTime = time.Second

	drainPollInterval = 20 * time.Millisecond
)

// drain returns once the instance, which left the registry at the given time, can
// stop without losing a call, or at the latest by end.
func (a *AutoServiceRegistration) drain(ctx context.Context, left, end time.Time) {
	earliest := left.Add(max(a.config.Drain.Min, a.registry.Traits().Propagation))
	late := left.Add(max(earliest.Sub(left), newsTime))
	ticker := time.NewTicker(drainPollInterval)
	defer ticker.Stop()
	for {
		now, lastCall, quiet := time.Now(), a.traffic.lastCall(), quietPeriod
		if lastCall.After(late) {
			quiet = lateQuietPeriod
		}
		arriving := now.Sub(lastCall) < quiet
		finished := !now.Before(earliest) && !arriving && a.traffic.open.Load() == 0
		if finished || !now.Before(end) || ctx.Err() != nil {
			// A caller that was late by seconds may only be calling rarely.
			if arriving || lastCall.After(late.Add(lateQuietPeriod)) {
				a.log.Warn("stopping while calls are still arriving, so some may be lost: "+a.drainAdvice(lastCall.Sub(left)),
					"callers", a.traffic.callersSince(lastCall.Add(-lateQuietPeriod)), "drained", now.Sub(left).Round(time.Millisecond))
			}
			return
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// springDrain covers the 35 s for which a Spring Cloud caller keeps its list.
const springDrain = 40 * time.Second

// drainAdvice says what to set, given how long after leaving the last call came.
func (a *AutoServiceRegistration) drainAdvice(lastCall time.Duration) string {
	if a.config.Drain.Min < springDrain && lastCall < springDrain {
		return "callers such as Spring Cloud keep their list for 35 s; add rollcall.Drain(40 * time.Second), or set drain.min"
	}
	return fmt.Sprintf("a caller keeps its list for longer than the drain; try rollcall.Drain(%d * time.Second), or look for a fixed address in its config",
		(lastCall+10*time.Second)/time.Second)
}
