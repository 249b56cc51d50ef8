package loadbalancer

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"testing"

	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// feed is a discovery whose one watch gets what is sent to it.
type feed struct {
	registry.Discovery
	snapshots chan registry.Snapshot
}

func (f feed) Watch(context.Context, string) (<-chan registry.Snapshot, error) {
	return f.snapshots, nil
}

func instancesOf(size int) []registration.Instance {
	instances := make([]registration.Instance, size)
	for i := range instances {
		id := fmt.Sprintf("i%05d", i)
		instances[i] = registration.Instance{ID: id, Host: id + ".invalid", Port: 80, Metadata: map[string]string{"version": strconv.Itoa(i % 2)}}
	}
	return instances
}

func balancerOver(t testing.TB, size int, strategy string) *Balancer {
	source := feed{snapshots: make(chan registry.Snapshot, 1)}
	source.snapshots <- registry.NewSnapshot(instancesOf(size)...)
	b, err := New(source, Config{Defaults: Settings{Strategy: strategy}}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

// probed has the watchdog at work, as HTTP and gRPC do.
var probed = Protocol{Probe: func(context.Context, *Endpoint) error { return nil }}

func pickAndFinish(ctx context.Context, t testing.TB, binding *Binding) {
	attempt, err := binding.Pick(ctx, Call{Call: routing.Call{Service: "inventory"}})
	if err != nil {
		t.Fatal(err)
	}
	attempt.Report(Result{})
	attempt.Done()
}

func routedContext() context.Context {
	return routing.WithSelector(WithHashKey(context.Background(), "ann"), routing.Equal("version", "0"))
}

func TestPickAllocatesNothing(t *testing.T) {
	for strategy := range builtInStrategies() {
		binding := balancerOver(t, 100, strategy).Bind(Protocol{})
		for _, ctx := range []context.Context{context.Background(), routedContext()} {
			if allocs := testing.AllocsPerRun(1000, func() { pickAndFinish(ctx, t, binding) }); allocs > 0 {
				t.Errorf("%s: %v allocations", strategy, allocs)
			}
		}
	}
}

func BenchmarkPick(b *testing.B) {
	run := func(ctx context.Context, name, strategy string, size int) {
		b.Run(fmt.Sprintf("%s/%d", name, size), func(b *testing.B) {
			binding := balancerOver(b, size, strategy).Bind(probed)
			pickAndFinish(ctx, b, binding)
			b.ReportAllocs()
			for b.Loop() {
				pickAndFinish(ctx, b, binding)
			}
		})
	}
	for _, size := range []int{3, 10_000} {
		run(context.Background(), "default", "", size)
		run(routedContext(), "routed", "", size)
		for _, strategy := range []string{RoundRobin, Random, LeastRequests, PeakEWMA, ConsistentHash, SameInstance} {
			run(WithHashKey(context.Background(), "ann"), strategy, strategy, size)
		}
	}
}

type idleTransport struct{}

type emptyBody struct{}

func (emptyBody) Read([]byte) (int, error) { return 0, io.EOF }
func (emptyBody) Close() error             { return nil }

func (idleTransport) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: emptyBody{}}, nil
}

func BenchmarkRequest(b *testing.B) {
	for name, transport := range map[string]http.RoundTripper{
		"plain":    idleTransport{},
		"balanced": balancerOver(b, 3, "").NewTransport(TransportOptions{Base: idleTransport{}}),
	} {
		b.Run(name, func(b *testing.B) {
			client := &http.Client{Transport: transport}
			req, _ := http.NewRequest(http.MethodGet, "http://inventory/items/42", nil)
			b.ReportAllocs()
			for b.Loop() {
				res, err := client.Do(req)
				if err != nil {
					b.Fatal(err)
				}
				_ = res.Body.Close()
			}
		})
	}
}

// flipper is a registry driver that the benchmark changes through its sink.
type flipper struct {
	registry.Driver
	sinks chan registry.Sink
}

func (f flipper) Close() error { return nil }

func (f flipper) Watch(ctx context.Context, _ string, sink registry.Sink) error {
	sink.Replace(instancesOf(10_000))
	f.sinks <- sink
	<-ctx.Done()
	return ctx.Err()
}

// BenchmarkChange is the time from a new snapshot to the end of the first pick from it.
func BenchmarkChange(b *testing.B) {
	driver := flipper{sinks: make(chan registry.Sink)}
	discovery := registry.New(driver, registry.Options{})
	defer discovery.Close(b.Context())
	snapshots, _ := discovery.Watch(b.Context(), "inventory")
	sink := <-driver.sinks
	both := [2]registry.Snapshot{<-snapshots}
	sink.Change(nil, []string{"i05000"})
	both[1] = <-snapshots

	binding := balancerOver(b, 1, "").Bind(probed)
	pickAndFinish(b.Context(), b, binding)
	p, _ := binding.peer("inventory")
	p.apply(both[1])
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		p.apply(both[i%2])
		pickAndFinish(b.Context(), b, binding)
	}
}
