// Package health checks whether something works, again and again, and reports
// when the answer changes.
//
// A [Checker] makes one check. [Follow] and [Scheduler] repeat it, and a [Monitor]
// does so for instances, from a [Config]. [Probes] shows a state over HTTP.
// The gRPC and MySQL checkers are in packages of their own, so that a program
// links only what it uses.
package health

import (
	"context"
	"errors"
	"syscall"
)

// Checker makes one check.
type Checker interface {
	// Check returns nil if the target is healthy. It should return soon after ctx ends.
	Check(ctx context.Context) error
}

// Func is a function as a [Checker], such as health.Func(db.PingContext).
type Func func(ctx context.Context) error

// Check calls f.
func (f Func) Check(ctx context.Context) error { return f(ctx) }

// Exempt is a [Checker] that always passes. A [Scheduler] reports it healthy at
// once and spends no time on it.
type Exempt struct{}

// Check returns nil.
func (Exempt) Check(context.Context) error { return nil }

// ErrTimeout means that a check did not return in time.
var ErrTimeout = errors.New("the check timed out")

type definiteError struct{ error }

func (e definiteError) Unwrap() error { return e.error }

// busyError is an answer that asks for patience. It slows the checks down as a time-out does.
type busyError struct{ error }

// Definite marks a failure that leaves no doubt, so that it need not be repeated
// to count. Nil stays nil.
func Definite(err error) error {
	if err == nil {
		return nil
	}
	return definiteError{err}
}

// IsDefinite reports whether err was marked by [Definite] or is a refused connection.
func IsDefinite(err error) bool {
	const refusedOnWindows = syscall.Errno(10061)
	_, marked := errors.AsType[definiteError](err)
	return marked || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, refusedOnWindows)
}

func isSlow(err error) bool {
	_, busy := errors.AsType[busyError](err)
	return busy || errors.Is(err, ErrTimeout) || errors.Is(err, context.DeadlineExceeded)
}
