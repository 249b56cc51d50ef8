package etcd_test

import (
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/rollcall/rollcall/adapters/etcd"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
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

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, setup := range map[string]struct {
		server  testserver.Options
		options string
	}{
		"open":               {},
		"login and TLS":      {server: testserver.Options{Auth: true, TLS: true}},
		"with other formats": {options: "&formats=kratos,go-zero,endpoints&endpoints_prefix=grpc"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testserver.Etcd(t, setup.server)
			query := "?ttl=4s" + setup.options
			if server.TLS != nil {
				query += "&tls.ca_file=" + url.PathEscape(server.TLS.CAFile) +
					"&tls.cert_file=" + url.PathEscape(server.TLS.CertFile) + "&tls.key_file=" + url.PathEscape(server.TLS.KeyFile)
			}
			harness := registrytest.Harness{
				Open:   registrytest.Opener(server.URL()+query, etcd.Backend),
				Delete: func(t *testing.T, i registration.Instance) { remove(t, admin(t, server), keyOf(i)) },
				Wipe: func(t *testing.T) {
					client := admin(t, server)
					for i := range 100 { // History, so that the new server's revision stays behind.
						put(t, client, "history", strconv.Itoa(i))
					}
					client.Close()
					server.Wipe()
				},
				Expiry: 4 * time.Second,
			}
			if setup.server.Auth {
				harness.OpenRefused = registrytest.Opener(strings.Replace(server.URL(), server.Password, "wrong", 1)+query, etcd.Backend)
			}
			registrytest.Run(t, harness)
		})
	}
}
