package loadbalancer_test

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const service = "inventory"

var quiet = slog.New(slog.DiscardHandler)

// lists is a registry driver whose lists the test sets.
type lists struct {
	mu        sync.Mutex
	instances map[string][]registration.Instance
	watches   map[string]*watch
	outage    error
}

type watch struct {
	sink   registry.Sink
	broken chan error
}

func (l *lists) Services(context.Context) ([]string, error) { return nil, nil }
func (l *lists) Close() error                               { return nil }
func (l *lists) Traits() registry.Traits                    { return registry.Traits{Groups: true} }

func (l *lists) List(_ context.Context, name string) ([]registration.Instance, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.instances[name], l.outage
}

func (l *lists) Watch(ctx context.Context, name string, sink registry.Sink) error {
	w := &watch{sink, make(chan error, 1)}
	l.mu.Lock()
	if err := l.outage; err != nil {
		l.mu.Unlock()
		return err
	}
	l.watches[name] = w
	sink.Replace(l.instances[name])
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.watches[name] == w {
			delete(l.watches, name)
		}
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-w.broken:
		return err
	}
}

func (l *lists) set(name string, instances ...registration.Instance) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.instances[name] = instances
	if w := l.watches[name]; w != nil {
		w.sink.Replace(instances)
	}
}

// setOutage breaks every watch with err, until it is called with nil.
func (l *lists) setOutage(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.outage = err; err != nil {
		for name, w := range l.watches {
			w.broken <- err
			delete(l.watches, name)
		}
	}
}

func (l *lists) watching() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.watches)
}

// fixture is a balancer over lists.
type fixture struct {
	*loadbalancer.Balancer
	*lists
	t       reporter
	binding *loadbalancer.Binding
}

func start(t reporter, cfg loadbalancer.Config, opts loadbalancer.Options, instances ...registration.Instance) *fixture {
	t.Helper()
	l := &lists{instances: map[string][]registration.Instance{service: instances}, watches: map[string]*watch{}}
	discovery := registry.New(l, registry.Options{Logger: quiet})
	if opts.Logger == nil {
		opts.Logger = quiet
	}
	b, err := loadbalancer.New(discovery, cfg, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		b.Close()
		if err := discovery.Close(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return &fixture{Balancer: b, lists: l, t: t, binding: b.Bind(loadbalancer.Protocol{Name: "test"})}
}

func startWith(t reporter, settings loadbalancer.Settings, instances ...registration.Instance) *fixture {
	t.Helper()
	return start(t, loadbalancer.Config{Defaults: settings}, loadbalancer.Options{}, instances...)
}

func startPeer(t reporter, peer loadbalancer.ServiceConfig, instances ...registration.Instance) *fixture {
	t.Helper()
	return start(t, loadbalancer.Config{Services: map[string]loadbalancer.ServiceConfig{service: peer}}, loadbalancer.Options{}, instances...)
}

// named returns an instance that is never dialled, with metadata given as key=value.
func named(id string, metadata ...string) registration.Instance {
	instance := registration.Instance{ID: id, Service: service, Host: id + ".invalid", Port: 80, Metadata: map[string]string{}}
	for _, pair := range metadata {
		key, value, _ := strings.Cut(pair, "=")
		instance.Metadata[key] = value
	}
	return instance
}

func weighted(id string, weight float64) registration.Instance {
	instance := named(id)
	instance.Weight = registration.WeightOf(weight)
	return instance
}

func numbered(count int) []registration.Instance {
	instances := make([]registration.Instance, count)
	for i := range instances {
		instances[i] = named(fmt.Sprintf("i%05d", i), "version="+strconv.Itoa(i%2+1))
	}
	return instances
}

var read = loadbalancer.Call{Call: routing.Call{Service: service}, Read: true}

// pick makes one call that ends at once with the outcome that outcomes has for its instance.
func (f *fixture) pick(ctx context.Context, outcomes map[string]loadbalancer.Outcome) string {
	attempt, err := f.binding.Pick(ctx, read)
	if err != nil {
		f.t.Fatal(err)
	}
	id := attempt.Endpoint().Instance().ID
	attempt.Report(loadbalancer.Result{Outcome: outcomes[id]})
	attempt.Done()
	return id
}

func (f *fixture) count(calls int, outcomes map[string]loadbalancer.Outcome) map[string]int {
	counts := map[string]int{}
	for range calls {
		counts[f.pick(context.Background(), outcomes)]++
	}
	return counts
}

func wantCounts(t reporter, got, want map[string]int, tolerance float64) {
	t.Helper()
	for id := range got {
		if want[id] == 0 {
			t.Errorf("%s got calls: %v, want %v", id, got, want)
		}
	}
	for id, count := range want {
		if math.Abs(float64(got[id]-count)) > tolerance*float64(count) {
			t.Errorf("calls = %v, want about %v", got, want)
			return
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func firstCandidate([]loadbalancer.Candidate) loadbalancer.Picker {
	return func(context.Context, routing.Call) int { return 0 }
}

func preferring(id string) context.Context {
	return routing.WithPreferredInstance(context.Background(), id)
}

// reporter is what the tests of testing and of rapid have in common.
type reporter interface {
	Helper()
	Cleanup(func())
	Error(...any)
	Errorf(string, ...any)
	Fatal(...any)
	Fatalf(string, ...any)
}
