package gossip_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters/gossip"
	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/registrytest"
)

const key = "a-key-for-tests-0123456789"

func TestConformance(t *testing.T) {
	t.Parallel()
	// Each case has a cluster of its own, with a port for each of its members.
	var mu sync.Mutex
	seeds := map[*testing.T]string{}
	opener := func(key string) func(*testing.T) *registry.Registry {
		return func(t *testing.T) *registry.Registry {
			mu.Lock()
			defer mu.Unlock()
			if seeds[t] == "" {
				for range 6 {
					seeds[t] += testserver.FreeAddr(t) + ","
				}
			}
			return registrytest.Opener("gossip://"+strings.TrimSuffix(seeds[t], ",")+"?key="+key, gossip.Backend)(t)
		}
	}
	registrytest.Run(t, registrytest.Harness{Open: opener(key), OpenRefused: opener("not-" + key), Expiry: 3 * time.Second})
}

func open(t *testing.T, url string, backend registry.Backend) *gossip.Cluster {
	t.Helper()
	r := registrytest.Opener(url, backend)(t)
	t.Cleanup(func() { r.Close(context.Background()) })
	cluster, err := gossip.ClusterOf(r)
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

// awaitSize returns the view once it has that many members.
func awaitSize(t *testing.T, cluster *gossip.Cluster, size int) gossip.View {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	events, err := cluster.Events(ctx)
	if err != nil {
		t.Fatal(err)
	}
	var view gossip.View
	for range events {
		if view, _ = cluster.View(ctx); len(view.Members) == size {
			return view
		}
	}
	t.Fatalf("the view never had %d members: %+v", size, view)
	return view
}

func TestMembersShareAPortRange(t *testing.T) {
	t.Parallel()
	first := testserver.FreePorts(t, 2)
	url := fmt.Sprintf("gossip://localhost:%d-%d", first, first+1)
	clusters := []*gossip.Cluster{open(t, url, gossip.Backend), open(t, url, gossip.Backend), open(t, url, gossip.Backend)}
	for i, cluster := range clusters {
		// The third finds the range full, and joins from another port.
		addr := awaitSize(t, cluster, 3).Self.Addr
		if !addr.Addr().IsLoopback() || i < 2 && int(addr.Port()) != first+i {
			t.Errorf("member %d is at %s", i, addr)
		}
	}
}

func TestSeedsFromAnotherBackend(t *testing.T) {
	t.Parallel()
	backend := gossip.WithSeedBackends(memory.NewStore().Backend())
	url := func() string { return "gossip://?seeds_from=memory://&bind=" + testserver.FreeAddr(t) }
	for _, cluster := range []*gossip.Cluster{open(t, url(), backend), open(t, url(), backend), open(t, url(), backend)} {
		awaitSize(t, cluster, 3)
	}
}

func TestSilentSeedDelaysNeitherOpenNorClose(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", testserver.FreeAddr(t))
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	cluster := open(t, fmt.Sprintf("gossip://%s?bind=%s", silent.Addr(), testserver.FreeAddr(t)), gossip.Backend)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := cluster.View(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("a view before the seed's time was up gave %v", err)
	}

	url := fmt.Sprintf("gossip://%[1]s?bind=%[1]s", silent.Addr())
	if _, err := registry.Open(t.Context(), registry.Config{URL: url}, registry.Options{}, gossip.Backend); err == nil || !strings.Contains(err.Error(), silent.Addr().String()) {
		t.Errorf("binding a port that is taken gave %v", err)
	}
}

func TestBadOptions(t *testing.T) {
	for url, want := range map[string]string{
		"gossip://":                                                  "no way to find other members",
		"gossip://127.0.0.1:9-5":                                     "range",
		"gossip://127.0.0.1:1-60000":                                 "at most 1024",
		"gossip://127.0.0.1:0":                                       "port from 1",
		"gossip://:7946":                                             "names no host",
		"gossip://127.0.0.1?key=hunter2":                             "shorter than 16",
		"gossip://127.0.0.1?key=0123456789abc+def,hunter2":           "key 2 is shorter",
		"gossip://127.0.0.1&key=hunter2":                             "servers",
		"gossip://127.0.0.1:1&key=hunter2":                           "servers",
		"gossip://127.0.0.1?cluster=a/b":                             "cluster",
		"gossip://127.0.0.1?advertise=127.0.0.1:1-2":                 "one port",
		"gossip://127.0.0.1?seeds_from=redis://:hunter2%40127.0.0.1": "WithSeedBackends",
	} {
		_, err := registry.Open(t.Context(), registry.Config{URL: url}, registry.Options{Logger: slog.New(slog.DiscardHandler)}, gossip.Backend)
		if !errors.Is(err, registry.ErrConfig) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v, want ErrConfig with %q and no secret", url, err, want)
		}
	}
}

func TestClusterOfAnotherBackend(t *testing.T) {
	r := registrytest.Opener("memory://", memory.Backend)(t)
	defer r.Close(t.Context())
	if _, err := gossip.ClusterOf(r); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}
