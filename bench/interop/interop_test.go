package interop

import (
	"net"
	"os"
	"testing"

	"github.com/zeromicro/go-zero/core/logx"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"

	"github.com/rollcall/rollcall/adapters/etcd"
	"github.com/rollcall/rollcall/internal/drivertest"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// No test loads a go-zero service config, which would start a debug server on every interface.
func TestMain(m *testing.M) {
	logx.Disable()
	os.Exit(m.Run())
}

func open(t *testing.T, url string, instances ...registration.Instance) *registry.Registry {
	t.Helper()
	return drivertest.Open(t, etcd.Backend, url, instances...)
}

func etcdClient(t *testing.T, server *testserver.Server) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{server.Addr}, Logger: zap.NewNop()})
	drivertest.Must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// serving returns the nth instance, with a real gRPC server on its gRPC port.
func serving(t *testing.T, n int) registration.Instance {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	drivertest.Must(t, err)
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	instance := drivertest.Instance(n)
	instance.Ports = map[string]int{registration.PortGRPC: listener.Addr().(*net.TCPAddr).Port}
	instance.Metadata, instance.Weight = map[string]string{"version": "1.10"}, registration.WeightOf(1.5)
	return instance
}

// callsFollowRollcall checks that a library's gRPC channel calls the instances that are
// up and no others. Every server goes on serving, so only the records can keep calls away.
func callsFollowRollcall(t *testing.T, url, target string, options ...grpc.DialOption) {
	first, second := serving(t, 1), serving(t, 2)
	owner, operator := open(t, url, first, second), open(t, url)
	channel, err := grpc.NewClient(target, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultServiceConfig(`{"loadBalancingPolicy":"round_robin"}`))...)
	drivertest.Must(t, err)
	defer channel.Close()

	ctx := drivertest.Context(t)
	after := func(change error, what string, want ...registration.Instance) {
		t.Helper()
		drivertest.Must(t, change)
		drivertest.Eventually(t, "the calls follow "+what, func() bool {
			reached := map[string]bool{}
			for range 20 {
				var callee peer.Peer
				_, err := grpc_health_v1.NewHealthClient(channel).Check(ctx, &grpc_health_v1.HealthCheckRequest{}, grpc.Peer(&callee))
				if err == nil {
					reached[callee.Addr.String()] = true
				}
			}
			for _, instance := range want {
				if !reached[instance.AddrOf(registration.PortGRPC)] {
					return false
				}
			}
			return len(reached) == len(want)
		})
	}
	after(nil, "the registrations", first, second)
	drivertest.Watch(t, operator, "pay", first, second) // Rollcall's readers lose nothing, and count each once.
	after(owner.SetStatus(ctx, first, registration.StatusDown), "an instance that is down", second)
	after(owner.SetStatus(ctx, first, registration.StatusUp), "its recovery", first, second)
	after(operator.SetOutOfService(ctx, second, true), "an operator's mark", first)
	after(operator.SetOutOfService(ctx, second, false), "its lifting", first, second)
	after(owner.Deregister(ctx, first), "a deregistration", second)
}
