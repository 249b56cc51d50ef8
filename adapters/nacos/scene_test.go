package nacos_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters/nacos"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/registrytest"
)

// patience bounds each wait, which ends as soon as its condition holds.
const patience = 45 * time.Second

// target is a real or a scripted server.
type target struct {
	*testserver.Server
	grpcPort int
	alibaba  bool
}

func startReal(t *testing.T, options testserver.Options) target {
	server := testserver.Nacos(t, options)
	return target{server, int(netip.MustParseAddrPort(server.Addr).Port()) + 1000, testserver.UsesAlibabaNacos()}
}

func (s target) url(options ...string) string {
	return fmt.Sprintf("%s?grpc_port=%d&%s", s.URL(), s.grpcPort, strings.Join(options, "&"))
}

// scene is one test's use of a server, with a service of its own.
type scene struct {
	*testing.T
	target
	service string
}

func newScene(t *testing.T, server target) *scene {
	return &scene{t, server, fmt.Sprintf("pay%08x", rand.Uint32())}
}

// together runs the cases at once, as they mostly wait.
func together(t *testing.T, server target, cases map[string]func(*scene)) {
	var running sync.WaitGroup
	for name, run := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { run(newScene(t, server)) }) })
	}
	running.Wait()
}

func (s *scene) ctx() context.Context {
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	s.Cleanup(cancel)
	return ctx
}

func (s *scene) client(options ...string) *registry.Registry { return s.open(s.url(options...)) }

func (s *scene) open(url string) *registry.Registry {
	client := registrytest.Opener(url, nacos.Backend)(s.T)
	s.Cleanup(func() { _ = client.Close(context.Background()) })
	return client
}

// instance returns the nth instance of the service. Its address is never dialled.
func (s *scene) instance(n int, metadata ...string) registration.Instance {
	instance := registration.Instance{Service: s.service, Host: fmt.Sprintf("127.0.1.%d", n), Port: 8080, Metadata: map[string]string{}}
	instance.ID = instance.DefaultID()
	for key, value := range texts(metadata...) {
		instance.Metadata[key] = *value
	}
	return instance
}

func (s *scene) started(instance registration.Instance, options ...string) *registry.Registry {
	s.Helper()
	owner := s.client(options...)
	must(s.T, owner.Register(s.ctx(), instance))
	return owner
}

// watcher keeps every snapshot of a watch.
type watcher struct {
	t         *testing.T
	mu        sync.Mutex
	snapshots []registry.Snapshot
}

func (s *scene) watch(client *registry.Registry, service string) *watcher {
	updates, err := client.Watch(s.Context(), service)
	must(s.T, err)
	w := &watcher{t: s.T, snapshots: []registry.Snapshot{{}}}
	go func() {
		for snapshot := range updates {
			w.mu.Lock()
			w.snapshots = append(w.snapshots, snapshot)
			w.mu.Unlock()
		}
	}()
	return w
}

func (w *watcher) history() []registry.Snapshot {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.snapshots)
}

func (w *watcher) until(what string, holds func(registry.Snapshot) bool) {
	w.t.Helper()
	eventually(w.t, func() error {
		history := w.history()
		last := history[len(history)-1]
		return unless(holds(last), "never saw %s; last saw %+v, error %v", what, last.Instances(), last.Err)
	})
}

// sees waits for a fresh list in which exactly the given instances, in order of ID, are up.
func (w *watcher) sees(want ...registration.Instance) {
	w.t.Helper()
	w.until(fmt.Sprintf("%+v", want), func(snapshot registry.Snapshot) bool {
		return snapshot.Listed() && snapshot.StaleSince.IsZero() && slices.EqualFunc(up(snapshot), want, registration.Instance.Equal)
	})
}

// neverLost checks that no list had fewer than n instances up, once one had that many.
func (w *watcher) neverLost(n int) {
	w.t.Helper()
	history := w.history()
	for _, snapshot := range history[slices.IndexFunc(history, func(s registry.Snapshot) bool { return len(up(s)) >= n }):] {
		if len(up(snapshot)) < n {
			w.t.Errorf("a caller saw only %+v", snapshot.Instances())
		}
	}
}

// sawOnly checks that the history, from an index on, has no other instance or version of it.
func (w *watcher) sawOnly(from int, want registration.Instance) {
	w.t.Helper()
	for _, snapshot := range w.history()[from:] {
		if slices.ContainsFunc(snapshot.Instances(), func(i registration.Instance) bool { return !i.Equal(want) }) {
			w.t.Errorf("a caller saw %+v in place of %+v", snapshot.Instances(), want)
		}
	}
}

func up(snapshot registry.Snapshot) []registration.Instance {
	return slices.DeleteFunc(snapshot.Instances(), func(i registration.Instance) bool { return i.Status != registration.StatusUp })
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}
