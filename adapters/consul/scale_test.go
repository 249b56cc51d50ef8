package consul_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters/consul"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registry"
)

// meter stands between a caller and Consul, and counts.
type meter struct {
	addr     string
	requests atomic.Int64

	mu         sync.Mutex
	open, peak int
}

func newMeter(t testing.TB, target string) *meter {
	m := &meter{}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: target})
	transport := &http.Transport{MaxIdleConnsPerHost: 100}
	proxy.Transport, proxy.ErrorLog = transport, slog.NewLogLogger(slog.DiscardHandler, 0)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		proxy.ServeHTTP(w, r)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		m.mu.Lock()
		defer m.mu.Unlock()
		switch state {
		case http.StateNew:
			m.open++
		case http.StateClosed:
			m.open--
		}
		m.peak = max(m.peak, m.open)
	}
	server.Start()
	t.Cleanup(func() {
		server.Close()
		transport.CloseIdleConnections()
	})
	m.addr = server.Listener.Addr().String()
	return m
}

func (m *meter) peakConnections() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.peak
}

// fleet is a caller of many services.
type fleet struct {
	t       testing.TB
	server  *testserver.Server
	meter   *meter
	watches []<-chan registry.Snapshot
	size    int // of each service
}

func newFleet(t testing.TB, services, size int) *fleet {
	f := &fleet{t: t, server: testserver.Consul(t, testserver.Options{})}
	f.meter = newMeter(t, f.server.Addr)
	for ; f.size < size; f.size++ {
		f.addInstances(services)
	}
	return f
}

// addInstances adds one to each service, on a node of their own.
func (f *fleet) addInstances(services int) {
	type object = map[string]any
	const perTransaction = 60
	node := fmt.Sprint("host", f.size)
	put(f.t, f.server, "catalog/register", fmt.Sprintf(`{"Node":%q,"Address":"127.0.1.1"}`, node))
	for first := 0; first < services; first += perTransaction {
		var operations []object
		for n := first; n < min(first+perTransaction, services); n++ {
			operations = append(operations, object{"Service": object{"Verb": "set", "Node": node, "Service": object{
				"ID": fmt.Sprint("s", n, "-", f.size), "Service": fmt.Sprint("s", n), "Port": 1000 + f.size,
				"Meta": object{"secure": "false", "version": "1.10", "zone": "a"},
			}}})
		}
		body, err := json.Marshal(operations)
		must(f.t, err)
		_, err = f.server.Request(bounded(f.t), http.MethodPut, "/v1/txn", string(body))
		must(f.t, err)
	}
}

func (f *fleet) watch(services int) {
	client, err := registry.Open(bounded(f.t), registry.Config{URL: "consul://" + f.meter.addr}, registry.Options{}, consul.Backend)
	must(f.t, err)
	f.t.Cleanup(func() { must(f.t, client.Close(bounded(f.t))) })
	for n := range services {
		updates, err := client.Watch(f.t.Context(), fmt.Sprint("s", n))
		must(f.t, err)
		f.watches = append(f.watches, updates)
	}
	f.await()
}

func (f *fleet) await() {
	timeout := time.After(patience)
	for n, updates := range f.watches {
		for latest := (registry.Snapshot{}); latest.Len() != f.size; {
			select {
			case latest = <-updates:
			case <-timeout:
				f.t.Fatalf("service %d has %d of %d instances, error %v", n, latest.Len(), f.size, latest.Err)
			}
		}
	}
}

// grow adds an instance to each service, and returns how long the last list took to show it.
func (f *fleet) grow() time.Duration {
	began := time.Now()
	f.addInstances(len(f.watches))
	f.size++
	f.await()
	return time.Since(began)
}

func TestManyServicesShareFewConnections(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 220, 1)
	f.watch(220)
	f.grow()
	if peak := f.meter.peakConnections(); peak > 50 {
		t.Errorf("%d connections at once", peak)
	}
}

// BenchmarkCallerOf500Services takes figures for 500 services of 20 instances. Each
// round changes every service. Its figures include the meter's memory and goroutines.
func BenchmarkCallerOf500Services(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	f := newFleet(b, 500, 20)
	before, began := heap(), time.Now()
	f.watch(500)
	firstLists, requests := time.Since(began), f.meter.requests.Load()
	var stalest time.Duration
	for b.Loop() {
		stalest = max(stalest, f.grow())
	}
	b.ReportMetric(firstLists.Seconds(), "s-to-first-lists")
	b.ReportMetric(stalest.Seconds(), "s-stalest")
	b.ReportMetric(float64(f.meter.requests.Load()-requests)/b.Elapsed().Seconds(), "requests/s")
	b.ReportMetric(float64(f.meter.peakConnections()), "connections")
	b.ReportMetric(float64(runtime.NumGoroutine()), "goroutines")
	b.ReportMetric(heap()-before, "heap-MB")
}
