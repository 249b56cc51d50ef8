// Package deadline bounds waits, and the steps of a start or a stop.
package deadline

import (
	"context"
	"time"
)

// Registry is how long a start waits for the registry.
const Registry = 5 * time.Second

// Within returns a context that ends after limit, or after two thirds of the time
// that ctx has left. The step's own error then reaches the user, and there is time
// to clean up: fx skips every other hook once its deadline has passed.
func Within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, share(ctx, limit))
}

// ForCleanup is [Within] for a step that undoes something, and that a cancellation
// must not cut short. If ctx has ended already, as a signal's has, the step gets all of limit.
func ForCleanup(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if ctx.Err() == nil {
		limit = share(ctx, limit)
	}
	return context.WithTimeout(context.WithoutCancel(ctx), limit)
}

func share(ctx context.Context, limit time.Duration) time.Duration {
	if end, ok := ctx.Deadline(); ok {
		return min(limit, time.Until(end)/3*2)
	}
	return limit
}

// Sleep waits for d, and reports whether ctx is still live. It returns early if ctx ends.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 { // In testing/synctest, a timer that is due as it is made can crash Go 1.26's race detector.
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
