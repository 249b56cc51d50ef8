// Package rollcalltest gives a unit test a client whose peers are handlers.
//
// Calls go through the real balancer and real HTTP, over connections in memory. It
// opens no socket, reads no config file or variable, and shares nothing between tests.
package rollcalltest

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// TB is the part of [testing.TB] that the package needs.
type TB interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

// Peer is one instance of a service.
type Peer struct {
	// Service is the service ID.
	Service string
	// Handler serves its calls. Nil makes a dead instance: it is listed, and refuses connections.
	Handler http.Handler
	// Metadata is what selectors and rules see.
	Metadata map[string]string
	// Weight is its share of calls; 1 if left out.
	Weight registration.Weight
}

// NewClient returns a client that can call the peers at once, until the test ends.
func NewClient(t TB, peers ...Peer) *rollcall.Client {
	t.Helper()
	return NewClientWithConfig(t, loadbalancer.Config{}, peers...)
}

// NewClientWithConfig is [NewClient] with settings, such as a peer's rules or base path.
func NewClientWithConfig(t TB, cfg loadbalancer.Config, peers ...Peer) *rollcall.Client {
	t.Helper()
	ctx, quiet := context.Background(), slog.New(slog.DiscardHandler)
	reg := registry.New(memory.NewStore().Driver(), registry.Options{Name: "rollcalltest", Logger: quiet})
	t.Cleanup(func() { _ = reg.Close(ctx) }) // Memory cannot fail.
	balancer, err := loadbalancer.New(reg, cfg, loadbalancer.Options{Logger: quiet})
	if err != nil {
		t.Fatalf("rollcalltest: %v", err)
	}

	servers := network{}
	t.Cleanup(servers.close)
	t.Cleanup(balancer.Close)
	for i, peer := range peers {
		instance := registration.Instance{
			Service: peer.Service, Host: "peer-" + strconv.Itoa(i+1) + ".test", Port: 80, Weight: peer.Weight,
		}.WithFlatMetadata(peer.Metadata)
		if err := reg.Register(ctx, instance); err != nil {
			t.Fatalf("rollcalltest: %v", err)
		}
		if peer.Handler != nil {
			servers.serve(instance.Addr(), balancer.Router().Middleware(peer.Handler))
		}
	}
	return &rollcall.Client{Client: balancer.NewTransport(loadbalancer.TransportOptions{Dial: servers.dial}).Client()}
}
