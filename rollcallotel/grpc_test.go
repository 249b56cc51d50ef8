package rollcallotel_test

import (
	"context"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/rollcallgrpc"
)

func TestGRPC(t *testing.T) {
	t.Parallel()
	s := newScene(t, rollcall.Config{})
	received := make(chan metadata.MD, 1)
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		if md, _ := metadata.FromIncomingContext(ctx); md["tenant"] != nil {
			received <- md
		}
		return next(ctx, req)
	}))
	healthpb.RegisterHealthServer(server, health.NewServer())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	s.list("inventory", "a", listener.Addr())
	conn, err := rollcallgrpc.NewClient(s.node.Balancer(), rollcallgrpc.ClientOptions{}).Conn("inventory")
	must(t, err)
	defer conn.Close()
	peer := healthpb.NewHealthClient(conn)

	_, err = peer.Check(metadata.AppendToOutgoingContext(t.Context(), "tenant", "7"), &healthpb.HealthCheckRequest{})
	must(t, err)
	_, _ = peer.Check(t.Context(), &healthpb.HealthCheckRequest{Service: "unknown"})
	_ = conn.Invoke(t.Context(), "/stranger.Service/Method", &healthpb.HealthCheckRequest{}, &healthpb.HealthCheckResponse{})
	stream, err := peer.Watch(t.Context(), &healthpb.HealthCheckRequest{})
	must(t, err)
	_, err = stream.Recv()
	must(t, err)

	spans := s.spans.Ended()
	if md := <-received; len(md["traceparent"]) != 1 || md["traceparent"][0] != traceparentOf(spans[0]) {
		t.Errorf("the peer got %v", md)
	}
	s.describes(spans[0], "grpc.health.v1.Health/Check client Unset", "rpc.method=grpc.health.v1.Health/Check", "rpc.status_code=OK")
	s.describes(spans[1], "client Error", "error.type=NOT_FOUND")
	s.describes(spans[2], "grpc client Error", "rpc.method=_OTHER", "rpc.method_original=/stranger.Service/Method")
	s.describes(spans[3], "grpc.health.v1.Health/Watch client Unset")
	const rest = "rpc.system.name=grpc,server.address=inventory} 1"
	s.reports(
		"rpc.client.call.duration{rpc.method=grpc.health.v1.Health/Check,rpc.status_code=OK,"+rest,
		"rpc.client.call.duration{error.type=NOT_FOUND,rpc.method=grpc.health.v1.Health/Check,rpc.status_code=NOT_FOUND,"+rest,
		"rpc.client.call.duration{error.type=UNIMPLEMENTED,rpc.method=_OTHER,rpc.status_code=UNIMPLEMENTED,"+rest,
		"rollcall.call.duration{rollcall.protocol=grpc,rollcall.stream=true,server.address=inventory} 1")
}
