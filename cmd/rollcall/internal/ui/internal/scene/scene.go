// Package scene serves the live page over a registry that a test fills and breaks.
package scene

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/ui"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Scene is a registry and its page. Both end with the test.
type Scene struct {
	// URL is the page's, once Serve has returned.
	URL string
	// Stop ends the page's server and waits for it.
	Stop func()

	t      testing.TB
	owner  *registry.Registry
	reader *breakable
}

// New returns an empty registry.
func New(t testing.TB) *Scene {
	store := memory.NewStore()
	s := &Scene{t: t, reader: &breakable{Driver: store.Driver()}}
	s.owner = s.open(store.Driver())
	s.Restore()
	return s
}

func (s *Scene) open(driver registry.Driver) *registry.Registry {
	r := registry.New(driver, registry.Options{Name: "memory://", Logger: slog.New(slog.DiscardHandler)})
	s.t.Cleanup(func() { s.check(r.Close(context.Background())) })
	return r
}

func (s *Scene) check(err error) {
	if err != nil {
		s.t.Error(err)
	}
}

// Serve starts the page.
func (s *Scene) Serve(title string) {
	ctx, cancel := context.WithCancel(context.Background())
	discovery, ready, done := s.open(s.reader), make(chan string, 1), make(chan struct{})
	go func() {
		defer close(done)
		s.check(ui.Serve(ctx, discovery, ui.Options{Title: title, Ready: func(url string) { ready <- url }}))
	}()
	s.Stop = func() { cancel(); <-done }
	s.t.Cleanup(s.Stop)
	select {
	case s.URL = <-ready:
	case <-done:
		s.t.FailNow()
	}
}

// Instance returns the nth instance of a service. Nothing connects to its address.
func Instance(service string, n int, version, zone string) registration.Instance {
	i := registration.Instance{
		Service: service, Host: fmt.Sprintf("10.4.%d.%d", n/200, 10+n%200), Port: 8080,
		Metadata: map[string]string{"version": version, "zone": zone},
	}
	i.ID = i.DefaultID()
	return i
}

// Put registers the instances, or changes them.
func (s *Scene) Put(instances ...registration.Instance) {
	for _, instance := range instances {
		s.check(s.owner.Register(s.t.Context(), instance))
	}
}

// SetStatus changes an instance's status.
func (s *Scene) SetStatus(instance registration.Instance, status registration.Status) {
	s.check(s.owner.SetStatus(s.t.Context(), instance, status))
}

// Remove deregisters an instance.
func (s *Scene) Remove(instance registration.Instance) {
	s.check(s.owner.Deregister(s.t.Context(), instance))
}

// Cut begins an outage, as the page sees it.
func (s *Scene) Cut() { s.reader.link.Load().cut() }

// Restore ends it.
func (s *Scene) Restore() {
	ctx, cut := context.WithCancel(s.t.Context())
	s.reader.link.Store(&link{ctx, cut})
}

var errCut = errors.New("connection refused")

type link struct {
	context.Context
	cut context.CancelFunc
}

type breakable struct {
	registry.Driver
	link atomic.Pointer[link]
}

func (b *breakable) Services(ctx context.Context) ([]string, error) {
	if b.link.Load().Err() != nil {
		return nil, errCut
	}
	return b.Driver.Services(ctx)
}

func (b *breakable) Watch(ctx context.Context, service string, sink registry.Sink) error {
	if link := b.link.Load(); link.Err() == nil {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(link, cancel)()
		_ = b.Driver.(registry.Watcher).Watch(ctx, service, sink) // It ends only with ctx.
	}
	return errCut
}
