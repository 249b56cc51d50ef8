package registrytest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// patience bounds each wait. It is generous, as a wait ends once its condition holds.
const patience = 45 * time.Second

// grace is within patience: on a busy machine a watch may break just as an instance leaves.
const grace = 25 * time.Second

// suite is the state of one case.
type suite struct {
	*testing.T
	Harness
	readOnly bool
	service  string // a name that no other case or run uses

	owner     *registry.Registry
	published map[string][]registration.Instance
}

func newSuite(t *testing.T, harness Harness, readOnly bool) *suite {
	return &suite{
		T: t, Harness: harness, readOnly: readOnly,
		service:   fmt.Sprintf("pay%08x", rand.Uint32()),
		published: map[string][]registration.Instance{},
	}
}

func (s *suite) ctx() context.Context {
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	s.Cleanup(cancel)
	return ctx
}

func (s *suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *suite) client() *registry.Registry { return s.closing(s.Open(s.T)) }

func (s *suite) closing(client *registry.Registry) *registry.Registry {
	s.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if err := client.Close(ctx); err != nil {
			s.Error(err)
		}
	})
	return client
}

// instance returns the nth instance of the case's service. Its address is never dialled.
func (s *suite) instance(n int) registration.Instance { return instanceOf(s.service, n) }

func instanceOf(service string, n int) registration.Instance {
	instance := registration.Instance{Service: service, Host: fmt.Sprintf("127.0.1.%d", n), Port: SeedPort}
	instance.ID = instance.DefaultID()
	return instance
}

// started registers the instance from a client of its own, which it returns.
func (s *suite) started(instance registration.Instance) *registry.Registry {
	s.Helper()
	owner := s.client()
	s.must(owner.Register(s.ctx(), instance))
	return owner
}

// publish makes the numbered instances the whole list of a service, on any kind of backend.
func (s *suite) publish(service string, numbers ...int) []registration.Instance {
	s.Helper()
	var instances []registration.Instance
	for _, n := range numbers {
		instances = append(instances, instanceOf(service, n))
	}
	if s.readOnly {
		s.Seed(s.T, service, instances)
		return instances
	}
	if s.owner == nil {
		s.owner = s.client()
	}
	for _, instance := range instances {
		s.must(s.owner.Register(s.ctx(), instance))
	}
	for _, old := range s.published[service] {
		if !slices.ContainsFunc(instances, old.Equal) {
			s.must(s.owner.Deregister(s.ctx(), old))
		}
	}
	s.published[service] = instances
	return instances
}

// watcher holds the latest snapshot of a watch.
type watcher struct {
	suite   *suite
	updates <-chan registry.Snapshot
	latest  registry.Snapshot
	stop    context.CancelFunc
}

func (s *suite) watch(client *registry.Registry, service string) *watcher {
	s.Helper()
	ctx, stop := context.WithCancel(s.Context())
	s.Cleanup(stop)
	updates, err := client.Watch(ctx, service)
	s.must(err)
	return &watcher{suite: s, updates: updates, stop: stop}
}

func (w *watcher) until(what string, holds func(registry.Snapshot) bool) {
	w.suite.Helper()
	timeout := time.After(patience + w.suite.Expiry)
	for !holds(w.latest) {
		select {
		case snapshot, open := <-w.updates:
			if !open {
				w.suite.Fatalf("the watch ended before %s", what)
			}
			w.latest = snapshot
		case <-timeout:
			w.suite.Fatalf("never saw %s; last saw %+v, error %v", what, w.latest.Instances(), w.latest.Err)
		}
	}
}

// sees waits for a fresh list in which exactly the given instances are up.
func (w *watcher) sees(want ...registration.Instance) {
	w.suite.Helper()
	w.until(fmt.Sprintf("%+v", want), func(snapshot registry.Snapshot) bool {
		return snapshot.Listed() && snapshot.StaleSince.IsZero() && w.suite.same(up(snapshot.Instances()), want)
	})
}

// shows waits until the instance has a status other than up, as far as the server can show it.
func (w *watcher) shows(instance registration.Instance, status registration.Status, hidden bool) {
	w.suite.Helper()
	w.until(fmt.Sprintf("%s as %s", instance.ID, status), func(snapshot registry.Snapshot) bool {
		at := slices.IndexFunc(snapshot.Shared(), func(i *registration.Instance) bool { return i.ID == instance.ID })
		if at < 0 {
			return hidden
		}
		shown := snapshot.Shared()[at].Status
		return shown == status || hidden && shown != registration.StatusUp
	})
}

func up(instances []registration.Instance) []registration.Instance {
	return slices.DeleteFunc(instances, func(i registration.Instance) bool { return i.Status != registration.StatusUp })
}

func (s *suite) same(got, want []registration.Instance) bool {
	missing := func(w registration.Instance) bool {
		return !slices.ContainsFunc(got, func(g registration.Instance) bool { return g.Equal(w) || s.readOnly && g.Host == w.Host })
	}
	return len(got) == len(want) && !slices.ContainsFunc(want, missing)
}

// eventually waits until check passes.
func (s *suite) eventually(check func(context.Context) error) {
	s.Helper()
	ctx := s.ctx()
	for {
		err := check(ctx)
		if err == nil {
			return
		}
		if !deadline.Sleep(ctx, 25*time.Millisecond) {
			s.Fatal(err)
		}
	}
}

// lists waits until a one-off list has exactly the given instances up.
func (s *suite) lists(client *registry.Registry, service string, want ...registration.Instance) {
	s.Helper()
	s.eventually(func(ctx context.Context) error {
		got, err := client.List(ctx, service)
		if err == nil && !s.same(up(slices.Clone(got)), want) {
			err = fmt.Errorf("%s lists %+v, want %+v", service, got, want)
		}
		return err
	})
}

func (s *suite) reportsStatus(owner *registry.Registry, instance registration.Instance, want registration.Status) {
	s.Helper()
	s.eventually(func(ctx context.Context) error {
		got, err := owner.Status(ctx, instance)
		if err == nil && got != want {
			err = fmt.Errorf("the owner reports %s, want %s", got, want)
		}
		return err
	})
}
