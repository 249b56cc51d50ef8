package rollcall_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func TestServeWithoutFx(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	node, err := rollcall.New(t.Context(), f.config("service: pay"), rollcall.Options{Backends: []registry.Backend{f.store.Backend()}, Logger: f.logger()})
	must(t, err)
	server, err := node.Server(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a") }))
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- node.Serve(ctx, server) }()

	answers(t, node, "pay", "a")
	stop()
	must(t, <-served)
	if listed := f.listed("pay"); len(listed) != 0 {
		t.Errorf("after Serve: %v", listed)
	}
}

// unreachable is a registry that answers pings with an error, or not at all.
type unreachable struct {
	registry.Driver
	answer error
}

func (u unreachable) Ping(ctx context.Context) error {
	if u.answer == nil {
		<-ctx.Done()
		return ctx.Err()
	}
	return u.answer
}

func TestStartWhileTheRegistryIsDown(t *testing.T) {
	t.Parallel()
	cache := fmt.Sprintf("discovery: {cache_dir: %q}", t.TempDir())
	for _, c := range []struct {
		yaml   string
		answer error
		want   string
	}{
		{want: "down://: cannot reach"},
		{answer: errors.New("refused"), want: "set fail_fast: false"},
		{yaml: "fail_fast: false"},
		{yaml: cache},
		{yaml: cache, answer: registry.ErrDenied, want: "refused the credentials"},
		{yaml: cache + "\nfail_fast: true", want: "cannot reach"},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFleet(t)
			backend := registry.NewBackend("down", struct{}{}, func(context.Context, struct{}, *slog.Logger) (registry.Driver, error) {
				return unreachable{f.store.Driver(), c.answer}, nil
			})
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			defer cancel()
			app := f.app("registry: down://\n"+c.yaml, rollcall.Module(backend))
			if err := app.Start(ctx); c.want != "" {
				failsWith(t, err, c.want)
			} else {
				must(t, errors.Join(err, app.Stop(ctx)))
			}
		})
	}
}

func TestDiscoveryOffNeedsNoRegistry(t *testing.T) {
	t.Parallel()
	peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a") }))
	defer peer.Close()
	_, node := newFleet(t).start("registry: ''\ndiscovery: {enabled: false}\nservices: {pay: {address: '" + peer.URL + "'}}")
	answers(t, node, "pay", "a")
	if got := call(t.Context(), node.Client(), "GET", "http://other/"); !strings.Contains(got, "discovery is off") {
		t.Errorf("got %q", got)
	}
}

func TestFiltersApplyToEverythingDiscovered(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.start("service: pay\nmetadata: {env: prod}", answering("a"))
	f.start("service: pay\nmetadata: {env: test}", answering("b"))
	f.start("service: pay\nmetadata: {env: prod, rack: bad}", answering("c"))
	_, node := f.start("discovery: {filter: env=prod}", rollcall.With(rollcall.Options{
		InstanceFilters: []func(registration.Instance) bool{func(i registration.Instance) bool { return i.Metadata["rack"] != "bad" }},
	}))
	answers(t, node, "pay", "a")
	if instances, err := node.Discovery().Instances(t.Context(), "pay"); len(instances) != 1 || err != nil {
		t.Errorf("discovery shows %v, %v", instances, err)
	}
}

func TestCallerChoosesPublicOrPrivateAddresses(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.start("service: edge", answering("b"))
	f.start(fmt.Sprintf("service: pay\nadvertise: {public: {host: 127.0.0.1, port: %d}}", f.listed("edge")[0].Port), answering("a"))
	_, inside := f.start("")
	_, outside := f.start("discovery: {public_addresses: true}")
	answers(t, inside, "pay", "a")
	answers(t, outside, "pay", "b")
	answers(t, outside, "edge", "b")
}

func TestHealthChecksAreEachPeersOwn(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	var primary atomic.Value
	primary.Store("a")
	for _, name := range []string{"a", "b"} {
		f.start("service: db", rollcall.HTTPServer(), fx.Provide(func() http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/primary" && primary.Load() != name {
					w.WriteHeader(http.StatusInternalServerError)
				}
				fmt.Fprint(w, name)
			})
		}))
	}
	_, node := f.start("services: {writer: {name: db, health: {type: http, path: /primary, interval: 20ms, timeout: 20s}}}")
	for range 20 {
		if got := call(t.Context(), node.Client(), "POST", "http://writer/"); got != "a" {
			t.Fatalf("one of the first calls got %q", got)
		}
	}
	answers(t, node, "db", "ab")
	primary.Store("b")
	answers(t, node, "writer", "b")
}

func TestLiveChangeOfLane(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.start("service: pay", answering("a"))
	_, gray := f.start("service: pay\nmetadata: {color: blue}\nrouting: {lanes: {metadata_key: color}}", answering("b"))
	_, caller := f.start("")
	answers(t, caller, "pay", "a")
	must(t, gray.Auto().Update(t.Context(), func(instance *registration.Instance) { delete(instance.Metadata, "color") }))
	answers(t, caller, "pay", "ab")
}

func TestOwnCallsPreferThePublishedZone(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.start("service: pay\nmetadata: {zone: a}", answering("a"))
	f.start("service: pay\nmetadata: {zone: b}", answering("b"))
	_, node := f.start("service: shop\ndefaults: {strategy: round_robin}", answering(""), rollcall.Customize(0, func(instance *registration.Instance) error {
		instance.Metadata["zone"] = "a"
		return nil
	}))
	answers(t, node, "pay", "a")
	must(t, node.Auto().Update(t.Context(), func(instance *registration.Instance) { instance.Metadata["zone"] = "b" }))
	answers(t, node, "pay", "b")
}
