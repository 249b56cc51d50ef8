package drill

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/rollcall/rollcall/internal/testserver"
)

// Registry is a registry that lasts for one test.
type Registry struct {
	URL string
	// Server is nil for a backend that has none.
	Server *testserver.Server
}

// StartRegistry starts nacos, consul, etcd, redis, gossip or local.
func StartRegistry(t testing.TB, backend string) Registry {
	t.Helper()
	var server *testserver.Server
	switch backend {
	case "local":
		return Registry{URL: "local://" + filepath.ToSlash(t.TempDir())}
	case "gossip":
		const ports = 8
		first := testserver.FreePorts(t, ports)
		return Registry{URL: fmt.Sprintf("gossip://127.0.0.1:%d-%d", first, first+ports-1)}
	case "nacos":
		server = testserver.Nacos(t, testserver.Options{})
		awaitNacosGRPC(t, server)
	case "consul":
		server = testserver.Consul(t, testserver.Options{})
	case "redis":
		server = testserver.Redis(t, testserver.Options{})
	case "etcd":
		server = testserver.Etcd(t, testserver.Options{})
		giveHistory(t, server)
	default:
		t.Fatalf("drill: unknown backend %q", backend)
	}
	return Registry{server.URL(), server}
}

// awaitNacosGRPC waits out r-nacos's first job. Half a second after it starts it hashes a
// password, and meanwhile answers no gRPC: on a busy machine, for longer than a service's start waits.
func awaitNacosGRPC(t testing.TB, nacos *testserver.Server) {
	time.Sleep(settle)
	web := netip.MustParseAddrPort(nacos.Addr)
	conn, err := net.Dial("tcp", netip.AddrPortFrom(web.Addr(), web.Port()+1000).String())
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, http2.ClientPreface)
	must(t, err)
	_, err = conn.Read(make([]byte, 1))
	must(t, err)
}

// giveHistory raises etcd's revision, so that after a wipe a watch that resumes from it hears nothing.
func giveHistory(t testing.TB, etcd *testserver.Server) {
	put := fmt.Sprintf(`{"key":%q}`, base64.StdEncoding.EncodeToString([]byte("history")))
	for range 50 {
		_, err := etcd.Request(t.Context(), http.MethodPost, "/v3/kv/put", put)
		must(t, err)
	}
}

func (r Registry) newProxy(t testing.TB) *testserver.Proxy {
	if r.Server.Scheme == "nacos" {
		return testserver.NewNacosProxy(t, r.Server.Addr)
	}
	return testserver.NewProxy(t, r.Server.Addr)
}

// isLeader asks a node of an etcd or Consul cluster.
func isLeader(ctx context.Context, node *testserver.Server) (bool, error) {
	method, path, body := http.MethodGet, "/v1/agent/self", ""
	if node.Scheme == "etcd" {
		method, path, body = http.MethodPost, "/v3/maintenance/status", "{}"
	}
	answer, err := node.Request(ctx, method, path, body)
	if err != nil {
		return false, err
	}
	var status struct {
		Stats  struct{ Consul struct{ Leader string } }
		Leader string
		Header struct {
			Member string `json:"member_id"`
		}
	}
	if err := json.Unmarshal([]byte(answer), &status); err != nil {
		return false, err
	}
	if node.Scheme == "etcd" {
		return status.Leader == status.Header.Member, nil
	}
	return strconv.ParseBool(status.Stats.Consul.Leader)
}
