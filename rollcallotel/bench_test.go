package rollcallotel_test

import (
	"net"
	"net/http"
	"strconv"
	"testing"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/rollcallotel"
)

type instantPeer struct{}

func (instantPeer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// BenchmarkCall times a GET with no network under it, and one over loopback. Nothing is exported.
func BenchmarkCall(b *testing.B) {
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))
	for _, c := range []struct {
		name    string
		options *rollcallotel.Options
	}{
		{"unused", nil},
		{"no-providers", &rollcallotel.Options{}},
		{"metrics", &rollcallotel.Options{MeterProvider: meters}},
		{"metrics-and-spans", &rollcallotel.Options{MeterProvider: meters, TracerProvider: sdktrace.NewTracerProvider()}},
	} {
		for _, network := range []string{"none", "loopback"} {
			b.Run(network+"/"+c.name, func(b *testing.B) {
				s := &scene{TB: b}
				s.start(rollcall.Config{}, c.options)
				s.serve("inventory", "a", answer)
				transport := s.node.Balancer().Transport()
				if network == "none" {
					transport = s.node.Balancer().NewTransport(loadbalancer.TransportOptions{Base: instantPeer{}})
				}
				req, _ := http.NewRequest(http.MethodGet, "http://inventory/items", nil)
				b.ReportAllocs()
				for b.Loop() {
					res, err := transport.RoundTrip(req)
					if err != nil {
						b.Fatal(err)
					}
					res.Body.Close()
				}
			})
		}
	}
}

// BenchmarkCollect times one collection in a process that follows 10,000 instances.
func BenchmarkCollect(b *testing.B) {
	s := newScene(b, rollcall.Config{})
	for n := range 10_000 {
		s.list("inventory", strconv.Itoa(n), &net.TCPAddr{Port: 1 + n})
	}
	peers := s.node.Balancer().NewTransport(loadbalancer.TransportOptions{Base: instantPeer{}}).Client()
	res, err := peers.Get("http://inventory")
	must(b, err)
	res.Body.Close()
	b.ReportAllocs()
	for b.Loop() {
		s.series()
	}
}
