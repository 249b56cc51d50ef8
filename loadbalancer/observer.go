package loadbalancer

import (
	"context"
	"time"
)

// Observer holds hooks for telemetry. A nil hook costs nothing. Hooks run on the
// caller's goroutine or the balancer's, so they must be quick and safe for concurrent use.
type Observer struct {
	// Send is called before an attempt is sent, unless it came from [Binding.Pick]. It returns
	// its context or one derived from it, which the attempt and the Attempt hook then get.
	Send func(context.Context, *Outgoing) context.Context
	// Attempt is called when an attempt has its answer, or has failed.
	Attempt func(context.Context, AttemptEvent)
	// Call is called when a call has its answer or has failed, also if it found no instance.
	Call func(context.Context, CallEvent)
	// State is called when an instance is ejected or returns.
	State func(StateEvent)
}

// AttemptEvent describes one attempt on one instance.
type AttemptEvent struct {
	// Protocol is the name of the protocol, such as "http".
	Protocol string
	// Endpoint is the instance that was called.
	Endpoint *Endpoint
	// Number is 1 for a call's first attempt.
	Number int
	// Raced says that an earlier attempt was stuck on a frozen instance.
	Raced bool
	// Start is when the attempt began.
	Start time.Time
	// Duration is the time to the answer's headers, or to the failure.
	Duration time.Duration
	// Outcome is what came of it.
	Outcome Outcome
	// Status is as in [Result].
	Status int
	// Untimed is as in [Call].
	Untimed bool
	// Err is the cause of a failure.
	Err error
}

// CallEvent describes a call with all of its attempts.
type CallEvent struct {
	// Protocol is the name of the protocol, such as "http".
	Protocol string
	// Service is the service ID. If Attempts is 0, it may be any text that a stranger sent.
	Service string
	// Configured says that the config names the service.
	Configured bool
	// Path is the URL's path, or gRPC's full method name.
	Path string
	// Attempts is how many were made.
	Attempts int
	// Start is when the call began.
	Start time.Time
	// Duration is the time to the answer's headers, or to the failure.
	Duration time.Duration
	// Outcome is that of the attempt whose result the caller got, or [Unsent] if there was none.
	Outcome Outcome
	// Status is as in the [Result] whose reply the caller got.
	Status int
	// Untimed is as in [Call].
	Untimed bool
	// Err is the error that the caller got.
	Err error
}

// StateEvent describes a change in an instance's health.
type StateEvent struct {
	// Protocol is the name of the protocol, such as "http".
	Protocol string
	// Endpoint is the instance.
	Endpoint *Endpoint
	// From and To are the states before and after.
	From, To State
	// Reason says why it was ejected. It is empty for a return.
	Reason string
}
