package rollcallgrpc

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/loadbalancer/routing"
)

// ServerOptions returns the interceptors as options for [grpc.NewServer]. Put them
// first, so that a drain also sees the calls that other interceptors refuse.
func ServerOptions(node *rollcall.Node) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(UnaryServerInterceptor(node)),
		grpc.ChainStreamInterceptor(StreamServerInterceptor(node)),
	}
}

// UnaryServerInterceptor lets a drain see calls, marks their answers while the instance
// is leaving, and carries their route on to the calls that they make, in any protocol.
func UnaryServerInterceptor(node *rollcall.Node) grpc.UnaryServerInterceptor {
	traffic := node.Auto().Traffic()
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		ctx, mark, counted := arrive(ctx, node, info.FullMethod)
		if counted {
			defer traffic.End()
		}
		if mark != nil {
			// A header would keep other gRPC clients from retrying an error.
			_ = grpc.SetTrailer(ctx, mark) // It fails only if the caller is gone.
		}
		return handle(ctx, request)
	}
}

// StreamServerInterceptor is [UnaryServerInterceptor] for streams. An open stream
// does not hold up a drain, as it may last for ever: the server's stop waits for it.
func StreamServerInterceptor(node *rollcall.Node) grpc.StreamServerInterceptor {
	traffic := node.Auto().Traffic()
	return func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		ctx, mark, counted := arrive(stream.Context(), node, info.FullMethod)
		if mark != nil {
			stream.SetTrailer(mark)
		}
		stream = &serverStream{ServerStream: stream, ctx: ctx, mark: mark}
		if !counted {
			return until(traffic.Drained(), func() error { return handle(service, stream) })
		}
		traffic.End()
		return handle(service, stream)
	}
}

// until keeps a health watch or a reflection session from holding up the server's
// stop. Returning is the only way to end a stream whose handler waits for a message.
func until(drained <-chan struct{}, handle func() error) error {
	handled := make(chan error, 1)
	go func() { handled <- handle() }()
	select {
	case err := <-handled:
		return err
	case <-drained:
		return status.Error(codes.Unavailable, "the server is stopping")
	}
}

// arrive returns a call's context and the drain mark, if any, and begins to count
// the call unless it is housekeeping.
func arrive(ctx context.Context, node *rollcall.Node, method string) (_ context.Context, mark metadata.MD, counted bool) {
	traffic := node.Auto().Traffic()
	md, _ := metadata.FromIncomingContext(ctx)
	counted = !isHousekeeping(method)
	if text := traffic.LeavingMark(); text != "" {
		mark = metadata.Pairs(leavingKey, text)
		if caller, ok := peer.FromContext(ctx); ok && counted && caller.Addr != nil {
			traffic.NoteCaller(caller.Addr.String(), strings.Join(md["user-agent"], " "))
		}
	}
	if counted {
		traffic.Begin()
	}
	return node.Balancer().Router().Inbound(ctx, routing.GRPCHeader(md)), mark, counted
}

// isHousekeeping reports whether calls of the method go on for as long as the process
// lives, and so say nothing of its callers.
func isHousekeeping(method string) bool {
	name, ok := strings.CutPrefix(method, "/grpc.")
	return ok && (strings.HasPrefix(name, "health.") || strings.HasPrefix(name, "reflection.") || strings.HasPrefix(name, "channelz."))
}

// serverStream has a context of its own, and puts the mark into the header only if
// the handler sends one, so that a bare error can still be retried.
type serverStream struct {
	grpc.ServerStream
	ctx  context.Context
	mark metadata.MD // nil once it is in the header
}

func (s *serverStream) Context() context.Context { return s.ctx }

func (s *serverStream) SendHeader(md metadata.MD) error {
	s.markHeader()
	return s.ServerStream.SendHeader(md)
}

func (s *serverStream) SendMsg(message any) error {
	s.markHeader()
	return s.ServerStream.SendMsg(message)
}

func (s *serverStream) markHeader() {
	if s.mark != nil {
		_ = s.SetHeader(s.mark) // If the header has left, the trailer still has the mark.
		s.mark = nil
	}
}
