package interop

import (
	"testing"

	"go.etcd.io/etcd/client/v3/naming/endpoints"
	"go.etcd.io/etcd/client/v3/naming/resolver"
	"google.golang.org/grpc"

	"github.com/rollcall/rollcall/internal/drivertest"
	"github.com/rollcall/rollcall/internal/testserver"
)

func TestEtcdResolverCallsRollcall(t *testing.T) {
	server := testserver.Etcd(t, testserver.Options{})
	builder, err := resolver.NewBuilder(etcdClient(t, server))
	drivertest.Must(t, err)
	callsFollowRollcall(t, server.URL()+"?formats=endpoints&endpoints_prefix=shop/grpc", "etcd:///shop/grpc/pay", grpc.WithResolvers(builder))
}

func TestRollcallFindsEndpoints(t *testing.T) {
	server, first, second := testserver.Etcd(t, testserver.Options{}), drivertest.Instance(1), drivertest.Instance(2)
	second.Metadata = map[string]string{"zone": "a"}
	manager, err := endpoints.NewManager(etcdClient(t, server), "pay")
	drivertest.Must(t, err)
	w := drivertest.Watch(t, open(t, server.URL()+"?read_formats=endpoints"), "pay")

	drivertest.Must(t, manager.AddEndpoint(t.Context(), "pay/e1", endpoints.Endpoint{Addr: first.Addr()}))
	drivertest.Must(t, manager.AddEndpoint(t.Context(), "pay/e2", endpoints.Endpoint{Addr: second.Addr(), Metadata: second.Metadata}))
	w.Sees(first, second)
	drivertest.Must(t, manager.DeleteEndpoint(t.Context(), "pay/e1"))
	w.Sees(second)
}
