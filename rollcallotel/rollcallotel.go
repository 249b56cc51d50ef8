// Package rollcallotel reports Rollcall's calls, retries, ejections, lists and
// registration to OpenTelemetry, and sends trace context to peers.
//
// With fx, add [Module]. Without it, pass [Telemetry.Observer] to [rollcall.New],
// and the node to [Telemetry.Watch].
package rollcallotel

import (
	"cmp"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/semconv/v1.45.0/httpconv"
	"go.opentelemetry.io/otel/semconv/v1.45.0/rpcconv"
	"go.opentelemetry.io/otel/trace"

	"github.com/rollcall/rollcall/loadbalancer"
)

const scope = "github.com/rollcall/rollcall/rollcallotel"

// Options say where telemetry goes. The zero value uses OpenTelemetry's global providers.
type Options struct {
	// MeterProvider gets the metrics.
	MeterProvider metric.MeterProvider
	// TracerProvider gets the spans.
	TracerProvider trace.TracerProvider
	// Propagator writes the trace context for peers. Nil means the global one, or
	// W3C Trace Context if that writes nothing.
	Propagator propagation.TextMapPropagator
}

// Telemetry records what one node does.
type Telemetry struct {
	meter      metric.Meter
	tracer     trace.Tracer
	propagator propagation.TextMapPropagator

	httpDuration, rpcDuration, callDuration metric.Float64Histogram
	retries, ejections                      metric.Int64Counter

	services, methods vocabulary
	requestSets       setCache[exchange]
	callSets          setCache[call]
}

// New makes the instruments.
func New(options Options) (*Telemetry, error) {
	meter := cmp.Or(options.MeterProvider, otel.GetMeterProvider()).Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))
	t := &Telemetry{
		meter: meter, propagator: options.Propagator,
		tracer: cmp.Or(options.TracerProvider, otel.GetTracerProvider()).Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
	}
	httpDuration, httpErr := httpconv.NewClientRequestDuration(meter)
	rpcDuration, rpcErr := rpcconv.NewClientCallDuration(meter)
	t.httpDuration, t.rpcDuration = httpDuration.Inst(), rpcDuration.Inst()

	var callErr, retriesErr, ejectionsErr error
	t.callDuration, callErr = meter.Float64Histogram("rollcall.call.duration", metric.WithUnit("s"),
		metric.WithDescription("Time to a call's answer or failure, over all its attempts."),
		metric.WithExplicitBucketBoundaries(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10))
	t.retries, retriesErr = meter.Int64Counter("rollcall.retries", metric.WithUnit("{attempt}"),
		metric.WithDescription("Attempts after a call's first."))
	t.ejections, ejectionsErr = meter.Int64Counter("rollcall.ejections", metric.WithUnit("{ejection}"),
		metric.WithDescription("Times that a healthy instance was taken out of the rotation."))
	if err := errors.Join(httpErr, rpcErr, callErr, retriesErr, ejectionsErr); err != nil {
		return nil, fmt.Errorf("cannot make Rollcall's instruments: %w", err)
	}
	return t, nil
}

// Observer returns the hooks for [rollcall.Options]. Each result is the caller's own,
// so one of its hooks can be wrapped.
func (t *Telemetry) Observer() *loadbalancer.Observer {
	return &loadbalancer.Observer{Send: t.beginAttempt, Attempt: t.endAttempt, Call: t.endCall, State: t.stateChanged}
}
