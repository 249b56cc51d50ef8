package interop

import (
	"testing"

	"github.com/zeromicro/go-zero/core/discov"
	"github.com/zeromicro/go-zero/zrpc/resolver"

	"github.com/rollcall/rollcall/internal/drivertest"
	"github.com/rollcall/rollcall/internal/testserver"
)

func TestGoZeroCallsRollcall(t *testing.T) {
	server := testserver.Etcd(t, testserver.Options{})
	resolver.Register()
	callsFollowRollcall(t, server.URL()+"?formats=go-zero,kratos", resolver.BuildDiscovTarget([]string{server.Addr}, "pay"))
}

func TestRollcallFindsGoZero(t *testing.T) {
	server, first, second, moved := testserver.Etcd(t, testserver.Options{}), drivertest.Instance(1), drivertest.Instance(2), drivertest.Instance(3)
	w := drivertest.Watch(t, open(t, server.URL()+"?formats=go-zero", moved), "pay", moved)

	byLease := discov.NewPublisher([]string{server.Addr}, "pay", first.Addr())
	byID := discov.NewPublisher([]string{server.Addr}, "pay", second.Addr(), discov.WithId(7))
	drivertest.Must(t, byLease.KeepAlive())
	drivertest.Must(t, byID.KeepAlive())
	w.Sees(first, second, moved)
	byLease.Stop()
	w.Sees(second, moved)
	byID.Stop()
	w.Sees(moved)
}
