package subject

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters"
	"github.com/rollcall/rollcall/internal/drill"
	"github.com/rollcall/rollcall/internal/drill/wire"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/rollcallgrpc"
)

// Dial implements [drill.Subject].
func (r Rollcall) Dial(t testing.TB, spec drill.CallerSpec) drill.Caller {
	t.Helper()
	cfg := rollcall.Config{Discovery: rollcall.DiscoveryConfig{CacheDir: spec.CacheDir}}
	if r.Patient {
		cfg.Defaults.FreezeTimeout, cfg.Defaults.ConnectTimeout = new(2*time.Second), 10*time.Second
		if spec.CacheDir == "" { // A cache folder must do that by itself.
			cfg.Auto.FailFast = new(false)
		}
	}
	for _, url := range spec.Registries {
		cfg.Registries = append(cfg.Registries, registry.Config{URL: url})
	}
	c := &caller{t: t}
	var err error
	c.node, err = rollcall.New(t.Context(), cfg, rollcall.Options{
		Backends: adapters.All(),
		Logger:   slog.New(slog.NewTextHandler(t.Output(), nil)),
		Observer: &loadbalancer.Observer{State: func(event loadbalancer.StateEvent) {
			if event.From == loadbalancer.Healthy && event.To != loadbalancer.Leaving {
				c.ejections.Add(1)
			}
		}},
	})
	if err == nil {
		err = c.node.Start(t.Context())
	}
	if err == nil {
		c.conn, err = rollcallgrpc.NewClient(c.node.Balancer(), rollcallgrpc.ClientOptions{}).Conn(drill.Service)
	}
	if err != nil {
		t.Fatalf("starting a caller: %v", err)
	}
	return c
}

// Listed implements [drill.Subject]. It connects anew, so that no backoff of its own delays the answer.
func (Rollcall) Listed(ctx context.Context, url string) (int, error) {
	opened, err := registry.Open(ctx, registry.Config{URL: url}, registry.Options{Logger: slog.New(slog.DiscardHandler)}, adapters.All()...)
	if err != nil {
		return 0, err
	}
	defer func() { _ = opened.Close(ctx) }()
	instances, err := opened.List(ctx, drill.Service)
	up := 0
	for _, instance := range instances {
		if instance.Status == registration.StatusUp {
			up++
		}
	}
	return up, err
}

type caller struct {
	t         testing.TB
	node      *rollcall.Node
	conn      *grpc.ClientConn
	ejections atomic.Int64
}

func (c *caller) Call(ctx context.Context, call drill.Call) error {
	if call.Protocol == drill.GRPC {
		return wire.CallGRPC(ctx, c.conn, call)
	}
	return wire.CallHTTP(ctx, c.node.Client().Do, drill.Service, call)
}

func (c *caller) Close() {
	_ = c.conn.Close()
	if err := c.node.Close(context.Background()); err != nil {
		c.t.Errorf("closing a caller: %v", err)
	}
}

func (c *caller) Ejections() int { return int(c.ejections.Load()) }

func (c *caller) CloseIdle() { c.node.Client().CloseIdleConnections() }

func (c *caller) Split(percent int) error {
	share := func(percent int, version string) routing.Share {
		return routing.Share{Percent: float64(percent), Target: routing.Target{
			Selector: routing.Equal("version", version), Fallback: routing.Selectors{routing.Any()},
		}}
	}
	return c.node.Balancer().Router().SetRules(drill.Service, routing.Rule{Split: []routing.Share{share(100-percent, "1"), share(percent, "2")}})
}
