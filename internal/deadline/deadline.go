// Package deadline bounds one step of a start or a stop.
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
	if end, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(end)/3*2)
	}
	return context.WithTimeout(ctx, limit)
}

// ForCleanup returns ctx or, if that has ended already as a signal's has, one that
// has not. The step must have a limit of its own.
func ForCleanup(ctx context.Context) context.Context {
	if ctx.Err() != nil {
		return context.WithoutCancel(ctx)
	}
	return ctx
}
