package main

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/cmd/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/roster"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// naming is a registry that counts its watches. Only the service "busy" has an instance.
type naming struct {
	registry.Driver
	names   atomic.Pointer[[]string]
	watches atomic.Int64
}

func (n *naming) Services(context.Context) ([]string, error) { return *n.names.Load(), nil }

func (n *naming) Close() error { return nil }

func (n *naming) Watch(ctx context.Context, service string, sink registry.Sink) error {
	n.watches.Add(1)
	defer n.watches.Add(-1)
	var instances []registration.Instance
	if service == "busy" {
		instances = []registration.Instance{{ID: "one", Service: service, Host: "127.0.0.1", Port: 1}}
	}
	sink.Replace(instances)
	<-ctx.Done()
	return ctx.Err()
}

// watchAll runs a watch of all the services, and checks after each wait how many it follows.
func watchAll(t *testing.T, names ...string) (n *naming, out *running, after func(time.Duration, int)) {
	n, out = &naming{}, &running{TB: t}
	n.names.Store(&names)
	r := registry.New(n, registry.Options{Logger: slog.New(slog.DiscardHandler)})
	ended := make(chan error)
	go func() {
		ended <- (&app{out: out, err: out}).printWatch(t.Context(), fleet.Fleet{Combined: registry.Combine("", r), Timeout: time.Second}, nil)
	}()
	t.Cleanup(func() {
		must(t, <-ended)
		must(t, r.Close(context.Background()))
	})
	return n, out, func(wait time.Duration, want int) {
		t.Helper()
		time.Sleep(wait)
		if synctest.Wait(); n.watches.Load() != int64(want) {
			t.Fatalf("%d services are watched, want %d", n.watches.Load(), want)
		}
	}
}

func TestWatchDropsServicesThatHaveVanished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, _, after := watchAll(t, "busy", "gone", "idle", "no such name")
		after(time.Second, 3)
		n.names.Store(&[]string{"idle"})
		after(roster.KeepEmpty/2, 3)
		after(roster.KeepEmpty, 2)
		n.names.Store(&[]string{"gone", "idle"})
		after(roster.ListEvery, 3)
	})
}

func TestWatchSaysOnceThatThereAreTooManyServices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		names := make([]string, roster.MaxServices+2)
		for i := range names {
			names[i] = fmt.Sprint("service-", i)
		}
		_, out, after := watchAll(t, names...)
		after(2*roster.ListEvery, roster.MaxServices)
		if strings.Count(out.String(), "warning: 2 services are left out") != 1 {
			t.Errorf("it printed:\n%s", out)
		}
	})
}
