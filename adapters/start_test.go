package adapters_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registry"
)

// service returns a node whose server is serving, and that has not started.
func service(t *testing.T, url string, failFast bool) *rollcall.Node {
	t.Helper()
	cfg := rollcall.Config{Registry: registry.Config{URL: url}, Listen: "127.0.0.1:0"}
	cfg.Self.Service, cfg.Auto.FailFast, cfg.Auto.Drain.Max = "pay", &failFast, time.Millisecond
	node, err := rollcall.New(t.Context(), cfg, rollcall.Options{Backends: adapters.All(), Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	if err != nil {
		t.Fatal(err)
	}
	server, err := node.Server(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	if err != nil {
		t.Fatal(err)
	}
	node.Watch(server)
	go func() { _ = server.ListenAndServe() }()
	t.Cleanup(func() {
		if err := errors.Join(node.Close(context.Background()), server.Close()); err != nil {
			t.Error(err)
		}
	})
	return node
}

func failsToStart(t *testing.T, url, addr string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
	defer cancel()
	if err := service(t, url, true).Start(ctx); err == nil || !strings.Contains(err.Error(), addr) || ctx.Err() != nil {
		t.Errorf("got %v with the start's context at %v; want an error in time that names %s", err, ctx.Err(), addr)
	}
}

func TestRegistryDownAtTheStart(t *testing.T) {
	for name, start := range map[string]func(testing.TB, testserver.Options) *testserver.Server{
		"consul": testserver.Consul, "etcd": testserver.Etcd, "nacos": testserver.RNacos, "redis": testserver.Redis,
	} {
		t.Run(name+" starts later", func(t *testing.T) {
			t.Parallel()
			server := start(t, testserver.Options{})
			server.Stop()
			node := service(t, server.URL(), false)
			if err := node.Start(t.Context()); err != nil {
				t.Fatal(err)
			}
			call := func() error {
				res, err := node.Client().Get("http://pay/")
				if err != nil {
					return err
				}
				return res.Body.Close()
			}
			failsToStart(t, server.URL(), server.Addr)
			if _, err := node.Auto().Status(t.Context()); !errors.Is(err, registry.ErrNotRegistered) || call() == nil {
				t.Errorf("before the registry, the status is %v and a call gives %v", err, call())
			}

			server.Start()
			for end := time.Now().Add(time.Minute); call() != nil; time.Sleep(50 * time.Millisecond) {
				if time.Now().After(end) {
					t.Fatalf("the service has not found itself: %v", call())
				}
			}
		})

		t.Run(name+" accepts and never answers", func(t *testing.T) {
			t.Parallel()
			newProxy := testserver.NewProxy
			if name == "nacos" {
				newProxy = testserver.NewNacosProxy
			}
			silent := newProxy(t, testserver.FreeAddr(t))
			silent.Blackhole()
			url := name + "://" + silent.Addr
			failsToStart(t, url, silent.Addr)

			ctx, cancel := context.WithCancel(t.Context())
			defer time.AfterFunc(100*time.Millisecond, cancel).Stop()
			if err := service(t, url, true).Start(ctx); !errors.Is(err, context.Canceled) {
				t.Errorf("a cancelled start gave %v", err)
			}
		})
	}
}
