package rollcallotel_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/rollcallotel"
)

// A service calls itself, and the call leaves a span.
func Example() {
	spans := tracetest.NewSpanRecorder()
	var peers *rollcall.Client
	app := fx.New(
		rollcall.Module(memory.Backend),
		rollcall.Configure(func(cfg *rollcall.Config) {
			cfg.Self.Service, cfg.Registry.URL, cfg.Listen = "inventory", "memory://", "127.0.0.1:0"
		}),
		rollcall.HTTPServer(),
		fx.Provide(http.NotFoundHandler),
		rollcallotel.Module(),
		fx.Provide(func() trace.TracerProvider { return sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)) }),
		fx.Populate(&peers),
		fx.NopLogger,
	)
	ctx := context.Background()
	if err := app.Start(ctx); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = app.Stop(ctx) }()

	res, err := peers.Get("http://inventory/items/42")
	if err != nil {
		log.Fatal(err)
	}
	defer res.Body.Close()
	span := spans.Ended()[0]
	fmt.Println(span.Name(), span.SpanKind(), span.Status().Code)
	// Output: GET client Error
}
