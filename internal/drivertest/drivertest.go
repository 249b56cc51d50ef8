// Package drivertest holds the failure cases, and the helpers, that the tests of
// the etcd and Redis drivers share.
package drivertest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// patience bounds each wait. It is generous, as a wait ends once its condition holds.
const patience = 45 * time.Second

// grace ends within that patience: on a starved machine, a late probe can turn a removal into a break.
const grace = 25 * time.Second

// Context returns a context for one step of a test.
func Context(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// Must fails the test at an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until the condition holds.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ctx := Context(t); !holds(); time.Sleep(20 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatalf("never saw %s", what)
		}
	}
}

// TLSOptions returns what a URL's query needs to reach the server, each option after an &.
func TLSOptions(server *testserver.Server) string {
	if server.TLS == nil {
		return ""
	}
	return "&tls.ca_file=" + url.PathEscape(server.TLS.CAFile) +
		"&tls.cert_file=" + url.PathEscape(server.TLS.CertFile) + "&tls.key_file=" + url.PathEscape(server.TLS.KeyFile)
}

// Instance returns the nth instance of the service pay. Its address is never dialled.
func Instance(n int) registration.Instance {
	instance := registration.Instance{Service: "pay", Host: "127.0.0.1", Port: 8000 + n}
	instance.ID = instance.DefaultID()
	return instance
}

// Open returns a client that has registered the instances, and closes when the test ends.
func Open(t *testing.T, backend registry.Backend, url string, instances ...registration.Instance) *registry.Registry {
	t.Helper()
	options := registry.Options{Logger: slog.New(slog.NewTextHandler(t.Output(), nil)), Grace: grace}
	client, err := registry.Open(t.Context(), registry.Config{URL: url}, options, backend)
	Must(t, err)
	t.Cleanup(func() { client.Close(context.Background()) })
	for _, instance := range instances {
		Must(t, client.Register(Context(t), instance))
	}
	return client
}

// Opener returns [Open] in the form that the conformance suite takes.
func Opener(backend registry.Backend, url string) func(*testing.T) *registry.Registry {
	return func(t *testing.T) *registry.Registry { return Open(t, backend, url) }
}

// Watcher reads one service's snapshots.
type Watcher struct {
	// Latest is the last snapshot that was read.
	Latest registry.Snapshot

	t       *testing.T
	updates <-chan registry.Snapshot
}

// Watch starts to watch a service, and waits until it has exactly the given instances.
func Watch(t *testing.T, client *registry.Registry, service string, want ...registration.Instance) *Watcher {
	t.Helper()
	updates, err := client.Watch(t.Context(), service)
	Must(t, err)
	w := &Watcher{t: t, updates: updates}
	w.Sees(want...)
	return w
}

// Until reads snapshots until one meets the condition.
func (w *Watcher) Until(what string, holds func(registry.Snapshot) bool) {
	w.t.Helper()
	for ctx := Context(w.t); !holds(w.Latest); {
		select {
		case w.Latest = <-w.updates:
		case <-ctx.Done():
			w.t.Fatalf("never saw %s; last saw %+v, error %v", what, w.Latest.Instances(), w.Latest.Err)
		}
	}
}

// Sees waits for a fresh list of exactly the given instances.
func (w *Watcher) Sees(want ...registration.Instance) {
	w.t.Helper()
	want = registry.NewSnapshot(want...).Instances()
	w.Until(fmt.Sprintf("%+v", want), func(s registry.Snapshot) bool {
		return s.Listed() && s.StaleSince.IsZero() && slices.EqualFunc(s.Instances(), want, registration.Instance.Equal)
	})
}

// Breaks waits until the watch reports an outage.
func (w *Watcher) Breaks() {
	w.t.Helper()
	w.Until("a break", func(s registry.Snapshot) bool { return s.Err != nil })
}

// Keeps waits until the registry answers again without the instance, which stays by grace.
func (w *Watcher) Keeps(instance registration.Instance) {
	w.t.Helper()
	w.Until(instance.ID+" kept by grace", func(s registry.Snapshot) bool { return s.Err == nil && s.Kept(instance.ID) })
}

// NeverBelow fails the test if the service has fewer instances at any moment before stop is called.
func NeverBelow(t *testing.T, client *registry.Registry, service string, least int) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	updates, err := client.Watch(ctx, service)
	Must(t, err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for s := range updates {
			if s.Len() < least {
				t.Errorf("a caller saw only %+v", s.Instances())
			}
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

// Refuses checks that each URL is refused with an error that holds the given text.
func Refuses(t *testing.T, backend registry.Backend, wants map[string]string) {
	t.Helper()
	for url, want := range wants {
		_, err := registry.Open(t.Context(), registry.Config{URL: url}, registry.Options{}, backend)
		if !errors.Is(err, registry.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", url, err, want)
		}
	}
}

// WatchMany watches that many empty services, and returns the last watcher with an instance of its service.
func WatchMany(t *testing.T, client *registry.Registry, count int) (w *Watcher, instance registration.Instance) {
	t.Helper()
	instance = Instance(1)
	watchers := make([]*Watcher, count)
	for n := range watchers {
		instance.Service = "service" + strconv.Itoa(n)
		updates, err := client.Watch(t.Context(), instance.Service)
		Must(t, err)
		watchers[n] = &Watcher{t: t, updates: updates}
	}
	for _, w = range watchers {
		w.Sees()
	}
	return w, instance
}
