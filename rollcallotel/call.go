package rollcallotel

import (
	"context"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/rollcall/rollcall/loadbalancer"
)

func (t *Telemetry) endCall(ctx context.Context, event loadbalancer.CallEvent) {
	x := exchange{target: target{event.Protocol, t.services.label(event.Service, event.Configured || event.Attempts > 0)}}
	if event.Attempts > 0 {
		x.verdict = verdictOf(ctx, event.Protocol, event.Outcome, event.Status, event.Untimed)
	} else {
		x.verdict = refusalOf(event.Err)
		t.traceRefusal(ctx, event, x.errorType)
	}
	seconds := event.Duration.Seconds()
	t.callDuration.Record(ctx, seconds, t.callSets.of(call{x.target, x.errorType, event.Untimed}).record...)
	if event.Protocol == protocolGRPC && !event.Untimed {
		x.method = t.grpcMethod(event.Path, x.status)
		t.rpcDuration.Record(ctx, seconds, t.requestSets.of(x).record...)
	}
}

// traceRefusal leaves a span for a call that had no attempt to leave one.
func (t *Telemetry) traceRefusal(ctx context.Context, event loadbalancer.CallEvent, errorType string) {
	refused := call{target: target{event.Protocol, clip(event.Service)}, errorType: errorType}
	_, span := t.tracer.Start(ctx, "choose instance", trace.WithTimestamp(event.Start), trace.WithAttributes(refused.attributes()...))
	if span.IsRecording() {
		span.SetStatus(codes.Error, textOf(event.Err))
	}
	span.End()
}

func (t *Telemetry) stateChanged(event loadbalancer.StateEvent) {
	if event.From == loadbalancer.Healthy && event.To != loadbalancer.Healthy {
		ejected := target{event.Protocol, t.services.label(event.Endpoint.Service(), true)}
		t.ejections.Add(context.Background(), 1, metric.WithAttributes(ejected.attributes(stateKey.String(event.To.String()))...))
	}
}
