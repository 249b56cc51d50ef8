package autoregister_test

import (
	"context"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/autoregister"
	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// backend is a network registry whose writes can be made to fail.
type backend struct {
	registry.Driver
	registry.Writer
	fault       atomic.Pointer[error]
	answerTime  time.Duration // from a write to its answer
	removalTime time.Duration
}

const propagation = 2 * time.Second

func (*backend) Traits() registry.Traits {
	return registry.Traits{SameMachine: true, Propagation: propagation, PollInterval: time.Nanosecond}
}

func (b *backend) Put(ctx context.Context, instance registration.Instance) error {
	if fault := b.fault.Load(); fault != nil {
		return *fault
	}
	err := b.Writer.Put(ctx, instance)
	if !deadline.Sleep(ctx, b.answerTime) {
		return ctx.Err()
	}
	return err
}

func (b *backend) Remove(ctx context.Context, instance registration.Instance) error {
	time.Sleep(b.removalTime)
	return b.Writer.Remove(ctx, instance)
}

type listeningAt string

func (addr listeningAt) Endpoint(context.Context) (autoregister.Endpoint, error) {
	name, port, _ := strings.Cut(string(addr), ":")
	return autoregister.Endpoint{PortName: name, Addr: netip.MustParseAddrPort("127.0.0.1:" + port)}, nil
}

// fixture is the service pay, not yet started, and what it has logged and announced.
type fixture struct {
	*autoregister.AutoServiceRegistration
	t        *testing.T
	backend  *backend
	registry *registry.Registry

	mu     sync.Mutex
	log    strings.Builder
	events []string
}

func newFixture(t *testing.T, identity registration.Config, cfg autoregister.Config, servers ...autoregister.Server) *fixture {
	driver := memory.NewStore().Driver()
	writer, _ := driver.(registry.Writer)
	f := &fixture{t: t, backend: &backend{Driver: driver, Writer: writer}}
	log := slog.New(slog.NewTextHandler(f, nil))
	f.registry = registry.New(f.backend, registry.Options{Logger: log})
	identity.Service = "pay"
	f.AutoServiceRegistration = autoregister.New(f.registry, identity, cfg, log)
	for _, server := range servers {
		f.AddServer(server)
	}
	f.OnEvent(func(event autoregister.Event) {
		listed := f.listed()
		f.mu.Lock()
		defer f.mu.Unlock()
		f.events = append(f.events, string(event.Kind)+"["+listed+"]")
	})
	t.Cleanup(func() {
		now, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
		defer cancel()
		_ = f.Stop(now)
		_ = f.registry.Close(context.Background())
	})
	return f
}

func simple(t *testing.T, cfg autoregister.Config) *fixture {
	return newFixture(t, registration.Config{}, cfg, listeningAt(":8080"))
}

func (f *fixture) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

func (f *fixture) logged(text string) bool { return f.timesLogged(text) > 0 }

func (f *fixture) timesLogged(text string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Count(f.log.String(), text)
}

func (f *fixture) announced() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.events, " ")
}

func (f *fixture) instances() []registration.Instance {
	instances, _ := f.backend.List(context.Background(), "pay")
	return instances
}

// listed returns the status of the record, or "" if there is none.
func (f *fixture) listed() (status string) {
	for _, instance := range f.instances() {
		status += instance.Status.String()
	}
	return status
}

// after lets time pass in a synctest bubble, and checks the record.
func (f *fixture) after(d time.Duration, want string) {
	f.t.Helper()
	time.Sleep(d)
	if got := f.listed(); got != want {
		f.t.Fatalf("listed as %q, want %q", got, want)
	}
}

// awaitOffered waits, in real time, for both the record and readiness.
func (f *fixture) awaitOffered(want bool) {
	f.t.Helper()
	for end := time.Now().Add(30 * time.Second); (f.listed() == "UP") != want || f.Ready() != want; time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			f.t.Fatalf("listed as %q, and ready is %t", f.listed(), f.Ready())
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
