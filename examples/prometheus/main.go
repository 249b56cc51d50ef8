// Command prometheus is a service that exports Rollcall's metrics to Prometheus.
//
//	go run .
//	curl 127.0.0.1:8080/relay
//	curl 127.0.0.1:8080/metrics
package main

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/local"
	"github.com/rollcall/rollcall/rollcallotel"
)

var service = fx.Options(
	rollcall.Module(local.Backend),
	rollcall.HTTPServer(),
	rollcallotel.Module(),
	fx.Provide(prometheus.NewRegistry, newMeterProvider, newHandler),
)

func main() { fx.New(service).Run() }

func newMeterProvider(lifecycle fx.Lifecycle, metrics *prometheus.Registry) (metric.MeterProvider, error) {
	reader, err := exporter.New(exporter.WithRegisterer(metrics), exporter.WithoutScopeInfo())
	if err != nil {
		return nil, err
	}
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	lifecycle.Append(fx.StopHook(provider.Shutdown))
	return provider, nil
}

func newHandler(peers *rollcall.Client, metrics *prometheus.Registry) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /time", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, time.Now().Format(time.TimeOnly))
	})
	// The service calls its own kind, so that one process has something to measure.
	mux.Handle("GET /relay", &httputil.ReverseProxy{Transport: peers.Transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL, r.Out.Host = &url.URL{Scheme: "http", Host: "clock", Path: "/time"}, ""
	}})
	return mux
}
