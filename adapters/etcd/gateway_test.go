package etcd_test

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/rollcall/rollcall/internal/drivertest"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// gateway is a scripted server that keeps its connections while the cluster behind it is replaced.
type gateway struct {
	pb.UnimplementedKVServer
	pb.UnimplementedWatchServer
	header atomic.Pointer[pb.ResponseHeader]
}

func (g *gateway) Range(context.Context, *pb.RangeRequest) (*pb.RangeResponse, error) {
	return &pb.RangeResponse{Header: g.header.Load()}, nil
}

func (g *gateway) Txn(context.Context, *pb.TxnRequest) (*pb.TxnResponse, error) {
	return &pb.TxnResponse{Header: g.header.Load()}, nil
}

func (*gateway) Watch(stream pb.Watch_WatchServer) error {
	<-stream.Context().Done()
	return nil
}

func TestWipeBehindAGatewayIsABreak(t *testing.T) {
	t.Parallel()
	replacedBy := func(next *pb.ResponseHeader) func(*testing.T) {
		return func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			drivertest.Must(t, err)
			g, server := new(gateway), grpc.NewServer()
			g.header.Store(&pb.ResponseHeader{ClusterId: 1, Revision: 500})
			pb.RegisterKVServer(server, g)
			pb.RegisterWatchServer(server, g)
			go func() { _ = server.Serve(listener) }()
			t.Cleanup(server.Stop)

			// The driver's own Watch, because a Registry's reader may skip a short break.
			watcher, _ := open(t, "etcd://"+listener.Addr().String()).Driver().(registry.Watcher)
			err = watcher.Watch(drivertest.Context(t), "pay", onList(func() { g.header.Store(next) }))
			if err == nil || !strings.Contains(err.Error(), "lost its data") {
				t.Errorf("the watch ended with %v", err)
			}
		}
	}
	drivertest.Parallel(t, map[string]func(*testing.T){
		"lower revision": replacedBy(&pb.ResponseHeader{ClusterId: 1, Revision: 3}),
		"other cluster":  replacedBy(&pb.ResponseHeader{ClusterId: 2, Revision: 900}),
	})
}

type onList func()

func (f onList) Replace([]registration.Instance)        { f() }
func (onList) Change([]registration.Instance, []string) {}
