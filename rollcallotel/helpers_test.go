package rollcallotel_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/goleak"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/rollcallotel"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scene is a node whose telemetry is kept in memory.
type scene struct {
	testing.TB
	node   *rollcall.Node
	reader *sdkmetric.ManualReader
	spans  *tracetest.SpanRecorder
	traces *sdktrace.TracerProvider
}

func newScene(t testing.TB, cfg rollcall.Config, backends ...registry.Backend) *scene {
	s := &scene{TB: t, reader: sdkmetric.NewManualReader(), spans: tracetest.NewSpanRecorder()}
	s.traces = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(s.spans))
	s.start(cfg, &rollcallotel.Options{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(s.reader)), TracerProvider: s.traces}, backends...)
	return s
}

// start makes the node, without telemetry if there are no options.
func (s *scene) start(cfg rollcall.Config, options *rollcallotel.Options, backends ...registry.Backend) {
	if len(backends) == 0 {
		cfg.Registry.URL, backends = "memory://", []registry.Backend{memory.Backend}
	}
	if _, isTest := s.TB.(*testing.T); isTest { // A pause of a busy machine must not pass for a freeze or a dead host.
		cfg.Defaults.FreezeTimeout, cfg.Defaults.ConnectTimeout = cmp.Or(cfg.Defaults.FreezeTimeout, new(time.Duration)), time.Minute
	}
	nodeOptions := rollcall.Options{Backends: backends, Logger: slog.New(slog.DiscardHandler)}
	var telemetry *rollcallotel.Telemetry
	var err error
	if options != nil {
		telemetry, err = rollcallotel.New(*options)
		must(s, err)
		nodeOptions.Observer = telemetry.Observer()
	}
	s.node, err = rollcall.New(s.Context(), cfg, nodeOptions)
	must(s, err)
	s.Cleanup(func() { must(s, s.node.Close(context.Background())) })
	if telemetry != nil {
		_, err = telemetry.Watch(s.node)
		must(s, err)
	}
}

func (s *scene) list(service, id string, addr net.Addr) registration.Instance {
	instance := registration.Instance{
		Service: service, ID: id, Host: "127.0.0.1", Port: addr.(*net.TCPAddr).Port,
		Metadata: map[string]string{"version": "1.10", "zone": "a"},
	}
	must(s, s.node.Registries().Register(s.Context(), instance))
	return instance
}

func (s *scene) serve(service, id string, handler http.HandlerFunc) registration.Instance {
	server := httptest.NewServer(handler)
	s.Cleanup(server.Close)
	return s.list(service, id, server.Listener.Addr())
}

func (s *scene) call(ctx context.Context, method, url string) error {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	must(s, err)
	res, err := s.node.Client().Do(req)
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, res.Body)
	return res.Body.Close()
}

func labels(attributes ...attribute.KeyValue) string {
	set := attribute.NewSet(attributes...)
	return set.Encoded(attribute.DefaultEncoder())
}

// series returns each point as "name{labels} value". A histogram's value is its count.
func (s *scene) series() (all []string) {
	var collected metricdata.ResourceMetrics
	must(s, s.reader.Collect(s.Context(), &collected))
	for _, m := range collected.ScopeMetrics[0].Metrics {
		add := func(set attribute.Set, value float64) {
			all = append(all, fmt.Sprintf("%s{%s} %g", m.Name, labels(set.ToSlice()...), value))
		}
		switch data := m.Data.(type) {
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				add(point.Attributes, float64(point.Count))
			}
		case metricdata.Sum[int64]:
			addPoints(add, data.DataPoints)
		case metricdata.Gauge[int64]:
			addPoints(add, data.DataPoints)
		case metricdata.Gauge[float64]:
			addPoints(add, data.DataPoints)
		}
	}
	return all
}

func addPoints[N int64 | float64](add func(attribute.Set, float64), points []metricdata.DataPoint[N]) {
	for _, point := range points {
		add(point.Attributes, float64(point.Value))
	}
}

func (s *scene) waitFor(what string, holds func(series []string) bool) {
	s.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(s.series()); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("missing %s from:\n%s", what, strings.Join(s.series(), "\n"))
		}
	}
}

func (s *scene) reports(want ...string) {
	s.Helper()
	for _, one := range want {
		s.waitFor(one, func(series []string) bool { return slices.Contains(series, one) })
	}
}

// describes checks a span's name, kind, status and attributes for the wanted parts.
func (s *scene) describes(span sdktrace.ReadOnlySpan, want ...string) {
	s.Helper()
	got := fmt.Sprintf("%s %s %s %s", span.Name(), span.SpanKind(), span.Status().Code, labels(span.Attributes()...))
	for _, part := range want {
		if !strings.Contains(got, part) {
			s.Errorf("no %q in the span %s", part, got)
		}
	}
}

func traceparentOf(span sdktrace.ReadOnlySpan) string {
	return fmt.Sprintf("00-%s-%s-01", span.SpanContext().TraceID(), span.SpanContext().SpanID())
}
