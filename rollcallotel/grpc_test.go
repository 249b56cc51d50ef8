package rollcallotel_test

import (
	"context"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/rollcallgrpc"
)

func (s *scene) serveGRPC(server *grpc.Server) *grpc.ClientConn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(s, err)
	go func() { _ = server.Serve(listener) }()
	s.Cleanup(server.Stop)
	s.list("inventory", "a", listener.Addr())
	conn, err := rollcallgrpc.NewClient(s.node.Balancer(), rollcallgrpc.ClientOptions{}).Conn("inventory")
	must(s, err)
	s.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestAStreamsSpanLastsUntilItsStatus(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		end    error
		cancel bool
		want   []string
	}{
		"clean":     {want: []string{"client Unset", "rpc.status_code=OK"}},
		"failed":    {end: status.Error(codes.DataLoss, ""), want: []string{"client Error", "error.type=DATA_LOSS", "rpc.status_code=DATA_LOSS"}},
		"cancelled": {cancel: true, want: []string{"client Unset", "error.type=abandoned"}},
	} {
		t.Run(name, func(t *testing.T) {
			// A repeatable attempt has a context of its own.
			s := newScene(t, rollcall.Config{Defaults: loadbalancer.Settings{FreezeTimeout: new(time.Minute)}})
			conn := s.serveGRPC(grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
				_ = stream.SendHeader(nil)
				_ = stream.RecvMsg(new(emptypb.Empty)) // until the caller closes its side
				return test.end
			})))
			ctx, cancel := context.WithCancel(loadbalancer.WithRepeatable(t.Context()))
			defer cancel()
			stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/shop.Stock/Chat")
			must(t, err)
			if header, _ := stream.Header(); header == nil || len(s.spans.Ended()) > 0 {
				t.Fatalf("with the header %v, %d spans have ended", header, len(s.spans.Ended()))
			}
			if test.cancel {
				cancel()
			} else {
				must(t, stream.CloseSend())
			}
			_ = stream.RecvMsg(new(emptypb.Empty))
			s.waitFor("the span's end", func([]string) bool { return len(s.spans.Ended()) == 1 })
			s.describes(s.spans.Ended()[0], append(test.want, "shop.Stock/Chat")...)
		})
	}
}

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
	conn := s.serveGRPC(server)
	peer := healthpb.NewHealthClient(conn)

	_, err := peer.Check(metadata.AppendToOutgoingContext(t.Context(), "tenant", "7"), &healthpb.HealthCheckRequest{})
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
	if len(spans) != 3 {
		t.Errorf("%d spans have ended while the stream is open", len(spans))
	}
	const rest = "rpc.system.name=grpc,server.address=inventory} 1"
	s.reports(
		"rpc.client.call.duration{rpc.method=grpc.health.v1.Health/Check,rpc.status_code=OK,"+rest,
		"rpc.client.call.duration{error.type=NOT_FOUND,rpc.method=grpc.health.v1.Health/Check,rpc.status_code=NOT_FOUND,"+rest,
		"rpc.client.call.duration{error.type=UNIMPLEMENTED,rpc.method=_OTHER,rpc.status_code=UNIMPLEMENTED,"+rest,
		"rollcall.call.duration{rollcall.protocol=grpc,rollcall.stream=true,server.address=inventory} 1")
}
