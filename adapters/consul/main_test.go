package consul_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"go.uber.org/goleak"

	"github.com/rollcall/rollcall/adapters/consul"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/registrytest"
)

// patience bounds each wait, which ends as soon as its condition holds.
const patience = 60 * time.Second

func TestMain(m *testing.M) {
	// The tests mostly wait, so one for each core is too few. The command line can still overrule this.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

// with adds options to a URL.
func with(url, options string) string {
	if strings.Contains(url, "?") {
		return url + "&" + options
	}
	return url + "?" + options
}

func open(t *testing.T, url string) *registry.Registry {
	t.Helper()
	client := registrytest.Opener(url, consul.Backend)(t)
	t.Cleanup(func() { _ = client.Close(bounded(t)) }) // Some tests end with Consul stopped.
	return client
}

// started registers an instance from a client of its own.
func started(t *testing.T, url string, instance registration.Instance) *registry.Registry {
	t.Helper()
	owner := open(t, url)
	must(t, owner.Register(bounded(t), instance))
	return owner
}

// instanceOf returns an instance whose address is never dialled.
func instanceOf(service string, n int) registration.Instance {
	return registration.Instance{ID: fmt.Sprint(service, "-", n), Service: service, Host: fmt.Sprint("127.0.1.", n), Port: 8080}
}

func put(t testing.TB, server *testserver.Server, path, body string) {
	t.Helper()
	_, err := server.Request(bounded(t), http.MethodPut, "/v1/"+path, body)
	must(t, err)
}

// stored returns a service's entries as any other client of Consul sees them.
func stored(t *testing.T, server *testserver.Server, nameAndQuery string) (entries []api.ServiceEntry, err error) {
	body, err := server.Request(bounded(t), http.MethodGet, "/v1/health/service/"+nameAndQuery, "")
	if err == nil {
		err = json.Unmarshal([]byte(body), &entries)
	}
	return entries, err
}

// storedOn waits until the catalog has a service on just these nodes, and returns the entries.
func storedOn(t *testing.T, server *testserver.Server, nameAndQuery string, nodes ...string) (entries []api.ServiceEntry) {
	t.Helper()
	eventually(t, func() (err error) {
		entries, err = stored(t, server, nameAndQuery)
		var got []string
		for _, e := range entries {
			got = append(got, e.Node.Node)
		}
		if slices.Sort(got); err == nil && !slices.Equal(got, nodes) {
			err = fmt.Errorf("%s is on %q, want %q", nameAndQuery, got, nodes)
		}
		return err
	})
	return entries
}

func eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// lists waits until the client lists just these instances, in order of ID.
func lists(t *testing.T, client *registry.Registry, service string, want ...registration.Instance) {
	t.Helper()
	eventually(t, func() error {
		got, err := client.List(bounded(t), service)
		if err == nil && !slices.EqualFunc(got, want, registration.Instance.Equal) {
			err = fmt.Errorf("%s lists %+v, want %+v", service, got, want)
		}
		return err
	})
}

func as(instance registration.Instance, status registration.Status) registration.Instance {
	instance.Status = status
	return instance
}

// watcher reads a watch, and can hold every list on the way to a rule.
type watcher struct {
	t       *testing.T
	updates <-chan registry.Snapshot
	latest  registry.Snapshot
	always  func(registry.Snapshot) bool
}

func watch(t *testing.T, client *registry.Registry, service string) *watcher {
	t.Helper()
	updates, err := client.Watch(t.Context(), service)
	must(t, err)
	return &watcher{t: t, updates: updates}
}

func (w *watcher) until(what string, holds func(registry.Snapshot) bool) {
	w.t.Helper()
	for timeout := time.After(patience); !holds(w.latest); {
		select {
		case w.latest = <-w.updates:
			if w.always != nil && !w.always(w.latest) {
				w.t.Fatalf("before %s, saw %+v", what, w.latest.Instances())
			}
		case <-timeout:
			w.t.Fatalf("never saw %s; last saw %+v, error %v", what, w.latest.Instances(), w.latest.Err)
		}
	}
}

// sees waits for a fresh list of just these instances, in order of ID.
func (w *watcher) sees(want ...registration.Instance) {
	w.t.Helper()
	w.until(fmt.Sprintf("%+v", want), func(s registry.Snapshot) bool {
		return s.Listed() && s.StaleSince.IsZero() && slices.EqualFunc(s.Instances(), want, registration.Instance.Equal)
	})
}

// keeps waits until the instance is listed only by grace.
func (w *watcher) keeps(id string) {
	w.t.Helper()
	w.until(id+" kept", func(s registry.Snapshot) bool { return s.Kept(id) })
}

// allUp is the rule that just n instances are listed, and are up.
func allUp(n int) func(registry.Snapshot) bool {
	return func(s registry.Snapshot) bool {
		return s.Len() == n && !slices.ContainsFunc(s.Shared(), func(i *registration.Instance) bool { return i.Status != registration.StatusUp })
	}
}

// writerOf returns a driver, whose records nothing renews or repairs.
func writerOf(t *testing.T, url string) registry.Writer {
	t.Helper()
	writer, ok := open(t, url).Driver().(registry.Writer)
	if !ok {
		t.Fatal("the driver is no Writer")
	}
	return writer
}
