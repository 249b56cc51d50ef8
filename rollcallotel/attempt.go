package rollcallotel

import (
	"context"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/rollcall/rollcall/loadbalancer"
)

// attempt is the context of one attempt, from its Send hook to its Attempt hook.
type attempt struct {
	context.Context
	exchange
	to      *loadbalancer.Endpoint
	span    trace.Span
	path    string
	carrier carrier
}

type attemptInContext struct{}

// Value finds the attempt also in a context that a wrapping hook has derived from it.
func (a *attempt) Value(key any) any {
	if key == (attemptInContext{}) {
		return a
	}
	return a.Context.Value(key)
}

func (t *Telemetry) beginAttempt(ctx context.Context, out *loadbalancer.Outgoing) context.Context {
	a := &attempt{to: out.Endpoint, path: out.Path, carrier: carrier{out: out}}
	a.target, a.status = target{out.Protocol, t.services.label(out.Endpoint.Service(), true)}, noStatus
	switch out.Protocol {
	case protocolGRPC:
		a.method = t.grpcMethod(out.Path, noStatus)
	case protocolHTTP:
		if a.method = other; slices.Contains(httpMethods, out.Method) {
			a.method = out.Method
		}
	}
	a.Context, a.span = t.tracer.Start(ctx, a.spanName(), t.requestSets.of(a.exchange).clientSpan...)
	if a.method == other && out.Protocol == protocolHTTP {
		a.span.SetAttributes(semconv.HTTPRequestMethodOriginal(clip(out.Method)))
	}

	if t.propagator != nil {
		t.propagator.Inject(a.Context, &a.carrier)
	} else if otel.GetTextMapPropagator().Inject(a.Context, &a.carrier); !a.carrier.written {
		propagation.TraceContext{}.Inject(a.Context, &a.carrier)
	}
	return a
}

// grpcMethod returns a method's label. It is real once a peer has answered it.
func (t *Telemetry) grpcMethod(path string, status int) string {
	return t.methods.label(strings.TrimPrefix(path, "/"), status != noStatus && status != grpcUnimplemented)
}

func (x exchange) spanName() string {
	switch {
	case x.method != other && x.method != "":
		return x.method
	case x.protocol == protocolHTTP:
		return "HTTP"
	}
	return x.protocol
}

func (t *Telemetry) endAttempt(ctx context.Context, event loadbalancer.AttemptEvent) {
	a, begun := ctx.Value(attemptInContext{}).(*attempt)
	if !begun || a.to != event.Endpoint { // It may be that of an outer call.
		return
	}
	a.verdict = verdictOf(ctx, a.protocol, event.Outcome, event.Status, event.Untimed)
	switch {
	case a.protocol == protocolHTTP:
		t.httpDuration.Record(ctx, event.Duration.Seconds(), t.requestSets.of(a.exchange).record...)
	case a.protocol == protocolGRPC && a.method == other && event.Outcome <= loadbalancer.Unavailable:
		a.method = t.grpcMethod(a.path, event.Status)
		a.span.SetName(a.spanName())
	}
	if event.Number > 1 {
		t.retries.Add(ctx, 1, metric.WithAttributes(a.target.attributes(racedKey.Bool(event.Raced))...))
	}
	if a.protocol == protocolGRPC && event.Untimed && event.Outcome == loadbalancer.Answered && event.Status == 0 && a.span.IsRecording() {
		context.AfterFunc(ctx, func() {
			a.verdict, event.Err = verdictOfStream(ctx)
			a.endSpan(ctx, event)
		})
		return
	}
	a.endSpan(ctx, event)
}

func (a *attempt) endSpan(ctx context.Context, event loadbalancer.AttemptEvent) {
	if a.span.IsRecording() {
		a.span.SetAttributes(a.details(event)...)
		// Neither a caller's change of mind nor a lost race is a fault.
		if a.errorType != "" && (a.errorType != loadbalancer.Abandoned.String() || ctx.Err() == nil) {
			a.span.SetStatus(codes.Error, textOf(event.Err))
		}
	}
	a.span.End()
}

// details returns what a span says beyond the metrics: which instance was called, and for what.
func (a *attempt) details(event loadbalancer.AttemptEvent) []attribute.KeyValue {
	e := event.Endpoint
	instance := e.Instance()
	host, portText, _ := net.SplitHostPort(e.Addr())
	port, _ := strconv.Atoi(portText)
	all := append(make([]attribute.KeyValue, 0, 16), a.attributes()...)
	all = append(all, semconv.ServerPort(port), semconv.NetworkPeerAddress(host), semconv.NetworkPeerPort(port),
		instanceKey.String(instance.ID), attemptKey.Int(event.Number))
	if a.service == other {
		all = append(all, semconv.ServerAddress(e.Service()))
	}
	if version := instance.Metadata["version"]; version != "" {
		all = append(all, versionKey.String(version))
	}
	if zone := instance.Metadata["zone"]; zone != "" {
		all = append(all, zoneKey.String(zone))
	}
	if event.Raced {
		all = append(all, racedKey.Bool(true))
	}
	switch {
	case a.protocol == protocolHTTP:
		instance.Secure = e.Secure()
		called := url.URL{Scheme: instance.Scheme(), Host: e.Service(), Path: clip(a.path)} // The query may hold secrets.
		if all = append(all, semconv.URLFull(called.String())); event.Number > 1 {
			all = append(all, semconv.HTTPRequestResendCount(event.Number-1))
		}
	case a.method == other:
		all = append(all, semconv.RPCMethodOriginal(clip(a.path)))
	}
	return all
}

// clip bounds text that a stranger may have sent. Exporters refuse what is not UTF-8.
func clip(text string) string { return strings.ToValidUTF8(text[:min(len(text), 1024)], "\uFFFD") }

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return clip(err.Error())
}

// carrier is a [propagation.TextMapCarrier] that is only written.
type carrier struct {
	out     *loadbalancer.Outgoing
	written bool
}

func (c *carrier) Set(key, value string) {
	c.out.SetHeader(key, value)
	c.written = true
}

func (*carrier) Get(string) string { return "" }
func (*carrier) Keys() []string    { return nil }
