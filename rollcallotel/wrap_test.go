package rollcallotel_test

import (
	"context"
	"log/slog"
	"net/http"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/rollcallotel"
)

func TestAWrappedSendHookMayDeriveItsContext(t *testing.T) {
	type key struct{}
	s := &scene{TB: t, spans: tracetest.NewSpanRecorder()}
	telemetry, err := rollcallotel.New(rollcallotel.Options{TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(s.spans))})
	must(t, err)
	observer := telemetry.Observer()
	send := observer.Send
	observer.Send = func(ctx context.Context, out *loadbalancer.Outgoing) context.Context {
		return context.WithValue(send(ctx, out), key{}, true)
	}
	s.node, err = rollcall.New(t.Context(), rollcall.Config{Registry: registry.Config{URL: "memory://"}},
		rollcall.Options{Backends: []registry.Backend{memory.Backend}, Logger: slog.New(slog.DiscardHandler), Observer: observer})
	must(t, err)
	defer s.node.Close(t.Context())
	s.serve("inventory", "one", func(http.ResponseWriter, *http.Request) {})
	must(t, s.call(t.Context(), http.MethodGet, "http://inventory/"))
	if ended := len(s.spans.Ended()); ended != 1 {
		t.Errorf("%d spans ended, of %d", ended, len(s.spans.Started()))
	}
}
