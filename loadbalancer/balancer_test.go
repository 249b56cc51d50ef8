package loadbalancer_test

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registry"
)

func (f *fixture) call(ctx context.Context, service string) error {
	attempt, err := f.binding.Pick(ctx, loadbalancer.Call{Call: routing.Call{Service: service}})
	if err == nil {
		attempt.Done()
	}
	return err
}

func TestFirstCallWaitsForTheListWithinBounds(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startWith(t, loadbalancer.Settings{}, named("a"))
		outage := errors.New("registry is away")
		f.setOutage(outage)
		took := func(ctx context.Context, service string, want ...error) time.Duration {
			began := time.Now()
			err := f.call(ctx, service)
			for _, cause := range want {
				if !errors.Is(err, cause) {
					t.Errorf("error = %v, want %v", err, cause)
				}
			}
			return time.Since(began)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		waits := []time.Duration{
			took(ctx, "pay", loadbalancer.ErrNoList, context.DeadlineExceeded, outage),
			took(t.Context(), "pay", loadbalancer.ErrNoList, loadbalancer.ErrNotSent, outage),
			took(t.Context(), "pay", loadbalancer.ErrNoList),
		}
		f.setOutage(registry.ErrDenied)
		waits = append(waits, took(t.Context(), "billing", registry.ErrDenied))
		if want := []time.Duration{time.Second, 4 * time.Second, 0, 0}; !reflect.DeepEqual(waits, want) {
			t.Errorf("waited %v, want %v", waits, want)
		}
		f.setOutage(outage)
		time.AfterFunc(100*time.Millisecond, func() { f.setOutage(nil) })
		took(t.Context(), service, nil)
	})
}

func TestRemovalAppliesAtOnce(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startWith(t, loadbalancer.Settings{}, named("a"), named("b"))
		f.count(2, nil)
		f.list(named("b"))
		wantCounts(t, f.count(10, nil), map[string]int{"b": 10}, 0)
		f.list()
		if err := f.call(t.Context(), service); !errors.Is(err, loadbalancer.ErrNoInstances) {
			t.Errorf("error = %v", err)
		}
	})
}

func TestUnusedWatchEndsUnlessItsListIsTheLastOne(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startWith(t, loadbalancer.Settings{}, named("a"))
		f.count(1, nil)
		_ = f.call(t.Context(), "misspelt")
		for _, step := range []struct {
			wait    time.Duration
			watches int
		}{{0, 2}, {2 * time.Minute, 1}, {30 * time.Minute, 0}} {
			if time.Sleep(step.wait); f.watching() != step.watches {
				t.Errorf("%d watches after another %v, want %d", f.watching(), step.wait, step.watches)
			}
		}
		f.count(1, nil)
		f.setOutage(errors.New("gone"))
		time.Sleep(2 * time.Hour)
		wantCounts(t, f.count(1, nil), map[string]int{"a": 1}, 0)
	})
}

func TestStrangersNamesAreBounded(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startWith(t, loadbalancer.Settings{}, named("a"))
		f.count(1, nil)
		for i := range 500 {
			if err := f.call(t.Context(), "host"+strconv.Itoa(i)); !errors.Is(err, loadbalancer.ErrNoInstances) {
				t.Fatal(err)
			}
		}
		for _, name := range []string{"", "pay*", "OTHER@@inventory", strings.Repeat("x", 1000)} {
			if err := f.call(t.Context(), name); !errors.Is(err, loadbalancer.ErrNoInstances) {
				t.Errorf("%.20q: %v", name, err)
			}
		}
		if synctest.Wait(); f.watching() != 65 || f.view("a").Instance.ID != "a" {
			t.Errorf("%d watches", f.watching())
		}
	})
}

func TestEverythingAtOnce(t *testing.T) {
	instances := append(numbered(0), serve(t, "a", says("ok")), serve(t, "b", says("ok")), refusing(t, "c"))
	f := startWith(t, loadbalancer.Settings{}, instances...)
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for {
				if _, err := get(f.Client(), "http://inventory/"); errors.Is(err, loadbalancer.ErrClosed) {
					return
				} else if err != nil {
					t.Error(err)
				}
			}
		})
	}
	for i := range 100 {
		f.set(service, instances[i%2:]...)
		for _, view := range f.Inspect() {
			for _, instance := range view.Instances {
				clear(instance.Instance.Metadata)
			}
		}
		if _, err := f.Transport().Explain(request(t.Context(), "GET", "http://inventory/", nil)); err != nil {
			t.Error(err)
		}
		mustGet(t, f.Client(), "http://inventory/")
	}
	f.Balancer.Close()
	all.Wait()
}

func TestBadConfigIsRefusedByName(t *testing.T) {
	type peer = loadbalancer.ServiceConfig
	for want, service := range map[string]peer{
		`strategy is "fastest": use one of adaptive,`: {Settings: loadbalancer.Settings{Strategy: "fastest"}},
		"retries is -1":           {Settings: loadbalancer.Settings{Retries: new(-1)}},
		"retry_budget is NaN":     {Settings: loadbalancer.Settings{RetryBudget: new(math.NaN())}},
		"hash.max_load is 0.5":    {Settings: loadbalancer.Settings{Hash: loadbalancer.HashConfig{MaxLoad: new(0.5)}}},
		`host is "peer"`:          {Settings: loadbalancer.Settings{Host: "peer"}},
		"ca_file":                 {Settings: loadbalancer.Settings{TLS: registry.TLS{CAFile: "missing.pem"}}},
		"name: ":                  {Name: "a/b"},
		"base_path must be":       {BasePath: "/api?x=1"},
		"address needs a port":    {Address: "localhost"},
		"address must be":         {Address: "http://ann:secret@localhost:80"},
		"address must be host:po": {Address: "http://localhost:80/api"},
	} {
		_, err := loadbalancer.New(nil, loadbalancer.Config{Services: map[string]peer{"pay": service}}, loadbalancer.Options{})
		if err == nil || !strings.Contains(err.Error(), "services.pay: "+want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("error = %v, want %s", err, want)
		}
	}
}

func TestDialContext(t *testing.T) {
	greeter := func(greeting string) net.Addr {
		listener := listen(t)
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				_, _ = io.WriteString(conn, greeting)
				_ = conn.Close()
			}
		}()
		return listener.Addr()
	}
	db := instanceAt("b", greeter("main"))
	db.Ports = map[string]int{"admin": greeter("admin").(*net.TCPAddr).Port}
	f := startInOrder(t, loadbalancer.Settings{}, refusing(t, "a"), db)
	for _, c := range [][2]string{{"inventory", "main"}, {"inventory:3306", "main"}, {"inventory:admin", "admin"}} {
		conn, err := f.DialContext(t.Context(), "tcp", c[0])
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(conn); string(got) != c[1] || c[1] == "main" && f.view("b").InFlight != 1 {
			t.Errorf("%s said %q, with %d in flight", c[0], got, f.view("b").InFlight)
		}
		_, _ = conn.Close(), conn.Close()
	}
	f.wantNoneInFlight()
	if _, err := f.DialContext(t.Context(), "tcp", "localhost:80"); !errors.Is(err, loadbalancer.ErrNoInstances) {
		t.Errorf("error = %v", err)
	}
}
