package rollcallgrpc_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall/loadbalancer"
)

// tryingTwice is an interceptor such as one that renews a token.
func tryingTwice(between func()) grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if invoke(ctx, method, request, reply, cc, options...) == nil {
			return nil
		}
		between()
		return invoke(ctx, method, request, reply, cc, options...)
	})
}

func TestInnerInterceptorMaySendAgain(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	var renewed atomic.Bool
	a, network := f.addProxied("a", func(ctx context.Context) error {
		if renewed.Swap(false) {
			return nil
		}
		return failing(codes.Unauthenticated)(ctx)
	})
	b := f.add("b", nil)
	answeredBy(t, "a")(f.caller(patient, tryingTwice(func() { renewed.Store(true) })).write(to(t, "a")))
	if got := a.listener.accepted.Load(); got != 1 {
		t.Errorf("it took %d connections", got)
	}

	_, err := f.caller(patient, tryingTwice(network.Cut)).write(to(t, "a"))
	if err == nil || errors.Is(err, loadbalancer.ErrNotSent) || b.calls.Load() != 0 {
		t.Errorf("a write that had run got %v, and the sibling %d calls", err, b.calls.Load())
	}
}

func TestInnerInterceptorsOwnErrorIsKept(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.add("a", nil)
	open := status.Error(codes.Unavailable, "the breaker is open")
	c := f.caller(patient, grpc.WithChainUnaryInterceptor(func(context.Context, string, any, any, *grpc.ClientConn, grpc.UnaryInvoker, ...grpc.CallOption) error {
		return open
	}))
	if _, err := c.read(t.Context()); !errors.Is(err, open) || status.Code(err) != codes.Unavailable {
		t.Errorf("got %v", err)
	}
}

// hangingUp closes each connection soon after it began, with no GOAWAY, as a killed process does.
type hangingUp struct{ net.Listener }

func (l hangingUp) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		time.AfterFunc(rand.N(10*time.Millisecond), func() { _ = conn.Close() })
	}
	return conn, err
}

func TestNoWriteRunsTwiceAsConnectionsBreak(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	var ran sync.Map
	server := grpc.NewServer()
	defer server.Stop()
	testpb.RegisterTestServiceServer(server, &shop{before: func(ctx context.Context) error {
		if _, again := ran.Swap(metadata.ValueFromIncomingContext(ctx, "id")[0], true); again {
			t.Error("a write ran twice")
		}
		return nil
	}})
	listener := &countingListener{Listener: listen(t)}
	go func() { _ = server.Serve(hangingUp{listener}) }()
	f.list(recordAt("a", listener.Addr().String()))
	c := f.caller(patient)
	var notSent []string
	for id := 0; listener.accepted.Load() < 200; id++ {
		call := c.write
		if id%2 == 0 {
			call = c.listen
		}
		if _, err := call(metadata.AppendToOutgoingContext(t.Context(), "id", strconv.Itoa(id))); errors.Is(err, loadbalancer.ErrNotSent) {
			notSent = append(notSent, strconv.Itoa(id))
		}
	}
	server.GracefulStop()
	for _, id := range notSent {
		if _, did := ran.Load(id); did {
			t.Error("a write ran, and its error says that it was not sent")
		}
	}
}

// lateTimer is a context whose timer fires well after its deadline, as in a busy process.
type lateTimer struct {
	context.Context
	deadline time.Time
}

func (l lateTimer) Deadline() (time.Time, bool) { return l.deadline, true }

func TestDeadlineThatTheServerNoticesFirstIsStillTheCallers(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.add("a", func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := f.caller(patient).write(lateTimer{ctx, time.Now().Add(300 * time.Millisecond)})
	wantCode(t, err, codes.DeadlineExceeded)
	if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() == nil {
		t.Errorf("got %v while the context said %v", err, ctx.Err())
	}
}

// textCodec carries *string, as a codec that knows nothing of protobuf.
type textCodec struct{}

func (textCodec) Name() string                        { return "text" }
func (textCodec) Marshal(message any) ([]byte, error) { return []byte(*message.(*string)), nil }

func (textCodec) Unmarshal(data []byte, message any) error {
	*message.(*string) = string(data)
	return nil
}

func TestRaceWithAnotherCodec(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	_, network := f.addProxied("frozen", nil)
	c := f.caller("defaults: {connect_timeout: 1m}")
	eventually(t, "it connects", func() bool { id, _ := c.write(t.Context()); return id == "frozen" })
	f.add("good", nil, grpc.ForceServerCodec(textCodec{}), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		return stream.SendMsg(new("good"))
	}))
	eventually(t, "both are listed", func() bool { return c.view("good").Instance.ID != "" })
	network.Blackhole()
	var reply string
	err := c.conn.Invoke(loadbalancer.WithRepeatable(to(t, "frozen")), "/text/Get", new(""), &reply, grpc.ForceCodec(textCodec{}))
	answeredBy(t, "good")(reply, err)
}
