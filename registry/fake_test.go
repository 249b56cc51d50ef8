package registry_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/record"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	errDown = errors.New("connection refused")
	// errSilent makes calls hang until their context ends.
	errSilent = errors.New("silent")
)

// server is a driver for one service, with faults that the test turns on and off.
type server struct {
	mu      sync.Mutex
	table   *record.Table
	fault   error
	broken  chan struct{} // closed when streams break
	sinks   map[*registry.Sink]bool
	puts    int
	watches int
}

func newServer(instances ...registration.Instance) *server {
	s := &server{table: record.NewTable(), broken: make(chan struct{}), sinks: map[*registry.Sink]bool{}}
	s.restartWith(instances...)
	return s
}

func (s *server) fail(fault error) {
	s.locked(func() {
		s.fault = fault
		close(s.broken)
		s.broken = make(chan struct{})
		clear(s.sinks)
	})
}

func (s *server) restartWith(instances ...registration.Instance) {
	s.fail(nil)
	s.change(func() {
		s.table = record.NewTable()
		for _, instance := range instances {
			s.table.Put(instance)
		}
	})
}

func (s *server) add(instance registration.Instance) { s.change(func() { s.table.Put(instance) }) }

func (s *server) remove(instance registration.Instance) {
	s.change(func() { s.table.Remove(instance.ID) })
}

func (s *server) change(edit func()) {
	s.locked(func() {
		edit()
		for sink := range s.sinks {
			(*sink).Replace(s.table.Instances())
		}
	})
}

func (s *server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *server) stored() (listed string) {
	s.locked(func() { listed = ids(registry.NewSnapshot(s.table.Instances()...).Instances()) })
	return listed
}

func (s *server) Ping(ctx context.Context) (err error) {
	if s.locked(func() { err = s.fault }); errors.Is(err, errSilent) {
		<-ctx.Done()
		return ctx.Err()
	}
	return err
}

func (s *server) Services(ctx context.Context) ([]string, error) { return []string{"pay"}, s.Ping(ctx) }

func (s *server) List(ctx context.Context, _ string) (instances []registration.Instance, _ error) {
	s.locked(func() { instances = s.table.Instances() })
	return instances, s.Ping(ctx)
}

func (s *server) Watch(ctx context.Context, _ string, sink registry.Sink) error {
	s.locked(func() { s.watches++ })
	if err := s.Ping(ctx); err != nil {
		return err
	}
	s.change(func() { s.sinks[&sink] = true })
	defer s.locked(func() { delete(s.sinks, &sink) })
	return s.Hold(ctx, registration.Instance{})
}

func (s *server) Put(ctx context.Context, instance registration.Instance) error {
	s.locked(func() { s.puts++ })
	err := s.Ping(ctx)
	if err == nil {
		s.add(instance)
	}
	return err
}

func (s *server) Hold(ctx context.Context, _ registration.Instance) error {
	var broken chan struct{}
	s.locked(func() { broken = s.broken })
	select {
	case <-broken:
		return errDown
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *server) Remove(ctx context.Context, instance registration.Instance) error {
	err := s.Ping(ctx)
	if err == nil {
		s.remove(instance)
	}
	return err
}

func (*server) Close() error { return nil }

// logBuffer collects log lines.
type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func connect(t *testing.T, driver registry.Driver, options registry.Options) (*registry.Registry, *logBuffer) {
	log := &logBuffer{}
	options.Logger = slog.New(slog.NewTextHandler(log, nil))
	client := registry.New(driver, options)
	t.Cleanup(func() { _ = client.Close(context.Background()) })
	return client, log
}

// pay returns an instance whose ID is the letter. Its address is never dialled.
func pay(letter rune) registration.Instance {
	return registration.Instance{ID: string(letter), Service: "pay", Host: "127.0.0.1", Port: int(letter)}
}

func ids(instances []registration.Instance) string {
	var all strings.Builder
	for _, instance := range instances {
		all.WriteString(instance.ID)
	}
	return all.String()
}

// view is a watch in a synctest bubble.
type view struct {
	t       *testing.T
	updates <-chan registry.Snapshot
	latest  registry.Snapshot
}

func watch(t *testing.T, discovery registry.Discovery) *view {
	updates, err := discovery.Watch(t.Context(), "pay")
	must(t, err)
	return &view{t: t, updates: updates}
}

// is checks the list, written as IDs, with ? after one that is kept and ! after one that is not up.
func (v *view) is(want string) {
	v.t.Helper()
	synctest.Wait()
	select {
	case v.latest = <-v.updates:
	default:
	}
	got := ""
	for _, instance := range v.latest.Shared() {
		got += instance.ID
		if v.latest.Kept(instance.ID) {
			got += "?"
		}
		if instance.Status != registration.StatusUp {
			got += "!"
		}
	}
	if v.latest.Err != nil {
		got += " (error)"
	} else if !v.latest.StaleSince.IsZero() {
		got += " (stale)"
	}
	if got != want {
		v.t.Fatalf("the list is %q, want %q; error: %v", got, want, v.latest.Err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func denied() error { return fmt.Errorf("%w: 403", registry.ErrDenied) }
