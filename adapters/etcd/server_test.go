package etcd_test

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rollcall/rollcall/internal/drivertest"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registry"
)

func TestServer(t *testing.T) {
	t.Parallel()
	drivertest.Parallel(t, map[string]func(*testing.T){
		"RevokedLeaseReturns":     revokedLeaseReturns,
		"CompactionWhileAway":     compactionWhileAway,
		"NewWatchAfterTokenEnded": newWatchAfterTokenEnded,
		"PrefixesAndRights":       prefixesAndRights,
		"ManyWatchesOneProbe":     manyWatchesOneProbe,
	})
}

// Not parallel: it sets the environment, which net/http reads only once.
func TestProxyVariableHasNoEffect(t *testing.T) {
	server := testserver.Etcd(t, testserver.Options{})
	t.Setenv("HTTPS_PROXY", "http://"+testserver.FreeAddr(t))
	t.Setenv("NO_PROXY", "none.invalid")
	addr := strings.Replace(server.Addr, "127.0.0.1", "LOCALHOST", 1) // In capitals, it is not exempt.
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: addr}}); proxy == nil {
		t.Skip("the environment has been read before")
	}
	drivertest.Must(t, open(t, "etcd://"+addr).Ping(drivertest.Context(t)))
}

func revokedLeaseReturns(t *testing.T) {
	server, instance := testserver.Etcd(t, testserver.Options{}), drivertest.Instance(1)
	open(t, server.URL()+"?ttl=1h", instance) // No renewal comes in time to notice.
	client := admin(t, server)
	lease := func() int64 {
		response, err := client.Get(t.Context(), keyOf(instance))
		if err != nil || len(response.Kvs) == 0 {
			return 0
		}
		return response.Kvs[0].Lease
	}
	revoked := lease()
	_, err := client.Revoke(t.Context(), clientv3.LeaseID(revoked))
	drivertest.Must(t, err)
	drivertest.Eventually(t, "a new lease", func() bool { now := lease(); return now != 0 && now != revoked })
}

func compactionWhileAway(t *testing.T) {
	server, first, second := testserver.Etcd(t, testserver.Options{}), drivertest.Instance(1), drivertest.Instance(2)
	link := testserver.NewProxy(t, server.Addr)
	owner := open(t, server.URL(), first)
	w := drivertest.Watch(t, open(t, server.URLVia(link.Addr)), "pay", first)

	link.Cut()
	w.Breaks()
	drivertest.Must(t, owner.Register(drivertest.Context(t), second))
	client := admin(t, server)
	latest, err := client.Put(t.Context(), "other", "key")
	drivertest.Must(t, err)
	_, err = client.Compact(t.Context(), latest.Header.Revision, clientv3.WithCompactPhysical())
	drivertest.Must(t, err)
	link.Restore()
	w.Sees(first, second)
	drivertest.Must(t, owner.Deregister(drivertest.Context(t), first))
	w.Sees(second)
}

func newWatchAfterTokenEnded(t *testing.T) {
	keys := testserver.NewCA(t).Issue()
	server := testserver.Etcd(t, testserver.Options{Auth: true, Args: []string{"--auth-token=jwt,sign-method=ES256,ttl=3s,priv-key=" + keys.KeyFile}})
	client := open(t, server.URL())
	old := drivertest.Watch(t, client, "pay")
	logins := metric(t, server, started("Authenticate"))
	drivertest.Eventually(t, "a second login", func() bool { return metric(t, server, started("Authenticate")) > logins })

	first, other := drivertest.Instance(1), drivertest.Instance(2)
	other.Service = "other"
	fresh := drivertest.Watch(t, client, other.Service)
	open(t, server.URL(), first, other)
	fresh.Sees(other)
	old.Sees(first)
}

func prefixesAndRights(t *testing.T) {
	server := testserver.Etcd(t, testserver.Options{Auth: true})
	root, ctx := admin(t, server), drivertest.Context(t)
	_, userErr := root.UserAdd(ctx, "reader", server.Password)
	_, roleErr := root.RoleAdd(ctx, "reader")
	_, rightErr := root.RoleGrantPermission(ctx, "reader", "/dev/", "/dev0", clientv3.PermissionType(clientv3.PermRead))
	_, grantErr := root.UserGrantRole(ctx, "reader", "reader")
	drivertest.Must(t, errors.Join(userErr, roleErr, rightErr, grantErr))

	reader := *server
	reader.Username = "reader"
	caller := open(t, reader.URL()+"/dev")
	w := drivertest.Watch(t, caller, "pay")
	open(t, server.URL()+"/dev2", drivertest.Instance(2))
	open(t, server.URL()+"?prefix=/dev/", drivertest.Instance(1))
	w.Sees(drivertest.Instance(1))
	for _, err := range []error{caller.Register(ctx, drivertest.Instance(3)), open(t, reader.URL()+"/dev2").Ping(ctx)} {
		if !errors.Is(err, registry.ErrDenied) {
			t.Errorf("got %v, want ErrDenied", err)
		}
	}
}

func manyWatchesOneProbe(t *testing.T) {
	server := testserver.Etcd(t, testserver.Options{Auth: true})
	logins := metric(t, server, started("Authenticate"))
	client := open(t, server.URL())
	w, instance := drivertest.WatchMany(t, client, 500)
	drivertest.Must(t, client.Register(drivertest.Context(t), instance))
	w.Sees(instance)

	// A few, not one: on a busy machine a late probe makes the client connect again.
	if streams, logins := metric(t, server, started("Watch")), metric(t, server, started("Authenticate"))-logins; streams > 3 || logins > 3 {
		t.Errorf("500 watches took %d streams and %d logins", streams, logins)
	}
	reads, began := metric(t, server, started("Range")), time.Now()
	drivertest.Eventually(t, "two probes", func() bool { return metric(t, server, started("Range")) >= reads+2 })
	if made, took := metric(t, server, started("Range"))-reads, time.Since(began); made > 2+int(took.Seconds()) {
		t.Errorf("idle watches made %d reads in %v", made, took)
	}
	drivertest.Must(t, client.Close(drivertest.Context(t)))
	drivertest.Eventually(t, "the watches end", func() bool { return metric(t, server, "etcd_debugging_mvcc_watcher_total") == 0 })
}

func started(method string) string {
	return `grpc_server_started_total\{grpc_method="` + method + `".*\}`
}

func metric(t *testing.T, server *testserver.Server, pattern string) int {
	t.Helper()
	text, err := server.Request(t.Context(), http.MethodGet, "/metrics", "")
	drivertest.Must(t, err)
	match := regexp.MustCompile(`(?m)^` + pattern + ` (\d+)$`).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("there is no metric %s", pattern)
	}
	value, _ := strconv.Atoi(match[1])
	return value
}
