package rollcallotel

import (
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
)

// Module adds telemetry to an app that has [rollcall.Module]. It uses the app's
// [metric.MeterProvider], [trace.TracerProvider] and [propagation.TextMapPropagator],
// and the defaults of [Options] for those that the app does not provide.
func Module() fx.Option {
	return fx.Module("rollcall-otel",
		fx.Provide(provideTelemetry, fx.Annotated{Group: rollcall.OptionsGroup, Target: provideOptions}),
		fx.Invoke(watchNode),
	)
}

type params struct {
	fx.In
	MeterProvider  metric.MeterProvider          `optional:"true"`
	TracerProvider trace.TracerProvider          `optional:"true"`
	Propagator     propagation.TextMapPropagator `optional:"true"`
}

func provideTelemetry(p params) (*Telemetry, error) {
	return New(Options{MeterProvider: p.MeterProvider, TracerProvider: p.TracerProvider, Propagator: p.Propagator})
}

func provideOptions(t *Telemetry) rollcall.Options { return rollcall.Options{Observer: t.Observer()} }

func watchNode(lifecycle fx.Lifecycle, t *Telemetry, node *rollcall.Node) error {
	watch, err := t.Watch(node)
	if err == nil {
		lifecycle.Append(fx.StopHook(watch.Unregister))
	}
	return err
}
