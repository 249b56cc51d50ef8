package etcd_test

import (
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/rollcall/rollcall/adapters/etcd"
	"github.com/rollcall/rollcall/internal/drivertest"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/registrytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// admin returns etcd's own client, to act behind the driver's back.
func admin(t *testing.T, server *testserver.Server) *clientv3.Client {
	t.Helper()
	config := clientv3.Config{Endpoints: []string{server.Addr}, Username: server.Username, Password: server.Password, Logger: zap.NewNop()}
	if server.TLS != nil {
		config.TLS = server.TLS.Config()
	}
	client, err := clientv3.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func open(t *testing.T, url string, instances ...registration.Instance) *registry.Registry {
	t.Helper()
	return drivertest.Open(t, etcd.Backend, url, instances...)
}

func put(t *testing.T, client *clientv3.Client, key, value string) {
	t.Helper()
	if _, err := client.Put(t.Context(), key, value); err != nil {
		t.Fatal(err)
	}
}

func remove(t *testing.T, client *clientv3.Client, key string, opts ...clientv3.OpOption) {
	t.Helper()
	if response, err := client.Delete(t.Context(), key, opts...); err != nil || response.Deleted == 0 {
		t.Fatalf("deleting %s gave %v, %v", key, response, err)
	}
}

func keyOf(i registration.Instance) string { return "/rollcall/" + i.Service + "/instances/" + i.ID }

func conformance(setup testserver.Options, options string) func(*testing.T) {
	return func(t *testing.T) {
		server := testserver.Etcd(t, setup)
		url := server.URL() + "?ttl=4s" + options + drivertest.TLSOptions(server)
		harness := registrytest.Harness{
			Open:   drivertest.Opener(etcd.Backend, url),
			Delete: func(t *testing.T, i registration.Instance) { remove(t, admin(t, server), keyOf(i)) },
			Wipe:   func(*testing.T) { server.Wipe() }, // The other cases have given it a history.
			Expiry: 4 * time.Second,
		}
		if setup.Auth {
			harness.OpenRefused = registrytest.Opener(strings.Replace(url, server.Password, "wrong", 1), etcd.Backend)
		}
		registrytest.Run(t, harness)
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	drivertest.Parallel(t, map[string]func(*testing.T){
		"open":          conformance(testserver.Options{}, ""),
		"login and TLS": conformance(testserver.Options{Auth: true, TLS: true}, ""),
		"other formats": conformance(testserver.Options{}, "&formats=kratos,go-zero,endpoints&endpoints_prefix=grpc"),
	})
}

func TestFailures(t *testing.T) {
	t.Parallel()
	drivertest.Subject{
		Backend: etcd.Backend, Start: testserver.Etcd,
		SetRecord: func(t *testing.T, server *testserver.Server, i registration.Instance, text string) {
			put(t, admin(t, server), keyOf(i), text)
		},
		SetOverride: func(t *testing.T, server *testserver.Server, i registration.Instance, text string) {
			put(t, admin(t, server), "/rollcall/"+i.Service+"/overrides/"+i.ID, text)
		},
		Erase: func(t *testing.T, server *testserver.Server) { remove(t, admin(t, server), "/", clientv3.WithPrefix()) },
	}.Run(t)
}

func TestBadOptions(t *testing.T) {
	drivertest.Refuses(t, etcd.Backend, map[string]string{
		"etcd://":                                       "servers",
		"etcd://root@127.0.0.1":                         "go together",
		"etcd://127.0.0.1?ttl=1s":                       "ttl",
		"etcd://127.0.0.1/a?prefix=/b":                  "give one",
		"etcd://127.0.0.1?formats=gozero":               "go-zero",
		"etcd://127.0.0.1?formats=go-zero,endpoints":    "read_formats",
		"etcd://127.0.0.1/microservices?formats=kratos": "cannot skip",
	})
}
