package registry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rollcall/rollcall/registration"
)

// callTimeout bounds one call to a driver, so that a silent server is tried again.
const callTimeout = 5 * time.Second

// newBackoff waits at most 2.25 s, so that everything is back within 5 s of the
// end of an outage, and at random, so that clients do not return in step.
func newBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval:     50 * time.Millisecond,
		RandomizationFactor: 0.5,
		Multiplier:          2,
		MaxInterval:         1500 * time.Millisecond,
	}
}

// settled is how long a watch or a hold must last for its end to count as a new
// failure, which is retried at once, rather than as the same one again.
const settled = 5 * time.Second

// isFinal reports whether trying again cannot help until someone steps in.
func isFinal(err error) bool {
	return errors.Is(err, ErrDenied) || errors.Is(err, registration.ErrInvalid) || errors.Is(err, errors.ErrUnsupported)
}

// persist repeats a call until it succeeds, fails for good, or ctx ends.
func persist(ctx context.Context, call func(context.Context) error) error {
	var last error
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := withCallTimeout(ctx, call)
		if isFinal(err) {
			return struct{}{}, backoff.Permanent(err)
		}
		if ctx.Err() == nil || last == nil {
			last = err
		}
		return struct{}{}, err
	}, backoff.WithBackOff(newBackoff()), backoff.WithMaxElapsedTime(0))
	if err != nil && ctx.Err() != nil {
		return gaveUp(ctx, last)
	}
	return err
}

// gaveUp is the error of a wait that ctx ended, with the last failure if there was one.
func gaveUp(ctx context.Context, last error) error {
	switch {
	case last == nil:
		return fmt.Errorf("no answer: %w", ctx.Err())
	case errors.Is(last, ctx.Err()):
		return last
	}
	return fmt.Errorf("%w (%w)", last, ctx.Err())
}

func withCallTimeout(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return call(ctx)
}

// jittered returns between 80% and 100% of d.
func jittered(d time.Duration) time.Duration { return d - rand.N(max(d/5, 1)) }

// outageLog writes one line when watches start to fail and one when all work
// again, however many services are watched and however often they retry.
type outageLog struct {
	log *slog.Logger

	mu      sync.Mutex
	failing int
}

func (o *outageLog) began(service string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failing++; o.failing == 1 {
		o.log.Warn("cannot watch the registry; calls go on with the last lists", "service", service, "error", err)
	}
}

func (o *outageLog) ended(recovered bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failing--; o.failing == 0 && recovered {
		o.log.Info("watching the registry again")
	}
}
