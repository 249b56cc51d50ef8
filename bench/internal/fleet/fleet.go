// Package fleet makes up instances, and feeds them to Rollcall with no server.
package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Service is the service that is called.
const Service = "inventory"

// Quiet is a logger that writes nothing.
var Quiet = slog.New(slog.DiscardHandler)

// Instance returns the nth instance of a service, on loopback, with eight metadata keys.
// Every second one is of version v1. No two share a string, as after decoding.
func Instance(service string, n int) registration.Instance {
	i := registration.Instance{Service: service, Host: fmt.Sprintf("127.1.%d.%d", n/250, n%250+1), Port: 8080, Metadata: map[string]string{}}
	for key, value := range map[string]string{
		"version": "v" + strconv.Itoa(1+n%2), "zone": "zone-" + strconv.Itoa(n%3), "region": "eu-west-1", "env": "production",
		"team": "warehouse", "commit": "9f2c1e7ab04d", "pod": fmt.Sprintf("%s-7d9c5b-%05d", service, n), "started": strconv.Itoa(1_700_000_000 + n),
	} {
		i.Metadata[strings.Clone(key)] = strings.Clone(value)
	}
	i.ID = i.DefaultID()
	return i
}

// Instances returns that many instances of [Service].
func Instances(count int) []registration.Instance {
	instances := make([]registration.Instance, count)
	for n := range instances {
		instances[n] = Instance(Service, n)
	}
	return instances
}

// At returns an instance of a service at a real address.
func At(service, addr string) registration.Instance {
	parsed := netip.MustParseAddrPort(addr)
	i := registration.Instance{Service: service, Host: parsed.Addr().String(), Port: int(parsed.Port())}
	i.ID = i.DefaultID()
	return i
}

// Fed is a balancer with default settings, on a registry whose driver is the benchmark.
type Fed struct {
	*loadbalancer.Balancer
	// Sink changes the list, as a driver does.
	Sink registry.Sink
}

type driver struct {
	registry.Driver
	first []registration.Instance
	sinks chan registry.Sink
}

func (d *driver) Close() error { return nil }

func (d *driver) Watch(ctx context.Context, _ string, sink registry.Sink) error {
	sink.Replace(d.first)
	d.first = nil
	d.sinks <- sink
	<-ctx.Done()
	return ctx.Err()
}

// Feed returns a balancer whose one service has the instances.
func Feed(t testing.TB, instances []registration.Instance) Fed {
	return FeedWith(t, instances, loadbalancer.Config{}, loadbalancer.Options{})
}

// FeedWith is [Feed] with settings.
func FeedWith(t testing.TB, instances []registration.Instance, cfg loadbalancer.Config, options loadbalancer.Options) Fed {
	d := &driver{first: instances, sinks: make(chan registry.Sink, 1)}
	discovery := registry.New(d, registry.Options{Logger: Quiet})
	_, err := discovery.Instances(t.Context(), Service) // starts the watch
	measure.Must(t, err)
	_, err = discovery.Watch(t.Context(), Service) // keeps it
	measure.Must(t, err)
	options.Logger = Quiet
	balancer, err := loadbalancer.New(discovery, cfg, options)
	measure.Must(t, err)
	t.Cleanup(func() {
		balancer.Close()
		measure.Must(t, discovery.Close(context.Background()))
	})
	return Fed{balancer, <-d.sinks}
}

// Probed is a protocol that has the freeze watchdog at work, as HTTP and gRPC do.
var Probed = loadbalancer.Protocol{Probe: func(context.Context, *loadbalancer.Endpoint) error { return nil }}

// Pick picks an instance of a service, completes the call as answered, and returns where it went.
func Pick(ctx context.Context, t testing.TB, binding *loadbalancer.Binding, service string) *loadbalancer.Endpoint {
	attempt, err := binding.Pick(ctx, loadbalancer.Call{Call: routing.Call{Service: service}})
	measure.Must(t, err)
	attempt.Report(loadbalancer.Result{})
	attempt.Done()
	return attempt.Endpoint()
}
