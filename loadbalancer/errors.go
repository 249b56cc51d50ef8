package loadbalancer

import (
	"errors"
	"fmt"
	"net"
	"strings"
)

// Errors to test for with [errors.Is]. A route that matches no instance wraps
// the routing package's ErrNoMatch instead.
var (
	// ErrNoInstances means that the service is unknown, or has no instance that may take the call.
	ErrNoInstances = errors.New("no instance")
	// ErrNoList means that the registry has not yet said which instances the service has.
	ErrNoList = errors.New("no list of instances")
	// ErrNotSent means that no instance received the call, so it is safe to make it again.
	ErrNotSent = errors.New("the call was not sent")
	// ErrTooManyServices means that the limit on services is reached, and all of them are in use.
	ErrTooManyServices = errors.New("too many services")
	// ErrClosed means that the balancer was used after Close.
	ErrClosed = errors.New("the load balancer is closed")
)

// CallError says which instances a call was tried on, and what came of each.
type CallError struct {
	// Service is the service ID.
	Service string
	// Failures has one entry for each attempt, in order.
	Failures []Failure

	redirected bool // an instance received an earlier request of the same call
}

// Failure is one attempt that got no usable answer.
type Failure struct {
	// Instance is the instance's ID, and Addr the address that was called.
	Instance, Addr string
	// Outcome says what kind of failure it was.
	Outcome Outcome
	// Err is the cause.
	Err error
}

// Error names each instance with its failure.
func (e *CallError) Error() string {
	tried := make([]string, len(e.Failures))
	for i, failure := range e.Failures {
		tried[i] = fmt.Sprintf("%q at %s: %v", failure.Instance, failure.Addr, failure.Err)
	}
	return fmt.Sprintf("calling %s failed: tried %s", e.Service, strings.Join(tried, "; then "))
}

// Unwrap returns the cause of the last failure.
func (e *CallError) Unwrap() error {
	if len(e.Failures) == 0 {
		return nil
	}
	return e.Failures[len(e.Failures)-1].Err
}

// Is matches [ErrNotSent] if that is true of every attempt.
func (e *CallError) Is(target error) bool {
	for _, failure := range e.Failures {
		if !failure.Outcome.notSent() {
			return false
		}
	}
	return target == ErrNotSent && !e.redirected
}

// Timeout reports whether the last attempt timed out. The errors of net/http ask for it.
func (e *CallError) Timeout() bool {
	cause, ok := errors.AsType[net.Error](e.Unwrap())
	return ok && cause.Timeout()
}

// refusal is why a call got no instance. It also matches [ErrNotSent].
type refusal struct{ error }

func (r refusal) Unwrap() error        { return r.error }
func (r refusal) Is(target error) bool { return target == ErrNotSent }

// afterRedirect returns the error without its claim that nothing was sent: the
// request that drew the redirect may have been a write, and it has run.
func afterRedirect(err error) error {
	if failed, ok := errors.AsType[*CallError](err); ok {
		failed.redirected = true
	} else if refused, ok := errors.AsType[refusal](err); ok {
		return refused.error
	}
	return err
}
