package rollcallgrpc_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/rollcall/rollcall/loadbalancer"
)

// listen reads a server stream of one message to its end.
func (c *caller) listen(ctx context.Context, options ...grpc.CallOption) (string, error) {
	stream, err := c.StreamingOutputCall(ctx, &testpb.StreamingOutputCallRequest{Payload: payload("hello")}, options...)
	if err != nil {
		return "", err
	}
	reply, err := stream.Recv()
	if err != nil {
		return "", err
	}
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		return "", errors.Join(errors.New("no clean end"), err)
	}
	return string(reply.GetPayload().GetBody()), nil
}

type chat = testpb.TestService_FullDuplexCallClient

func (c *caller) chat(ctx context.Context, options ...grpc.CallOption) chat {
	c.t.Helper()
	stream, err := c.FullDuplexCall(ctx, options...)
	must(c.t, err)
	return stream
}

func say(stream chat, text string) (string, error) {
	if err := stream.Send(&testpb.StreamingOutputCallRequest{Payload: payload(text)}); err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	return hear(stream)
}

func hear(stream chat) (string, error) {
	reply, err := stream.Recv()
	return string(reply.GetPayload().GetBody()), err
}

func TestStreamIsInFlightUntilItEnds(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*caller, chat, context.CancelFunc){
		"read to its end": func(_ *caller, stream chat, _ context.CancelFunc) { _ = stream.CloseSend(); _, _ = stream.Recv() },
		"cancelled":       func(_ *caller, _ chat, cancel context.CancelFunc) { cancel() },
		"channel closed":  func(c *caller, _ chat, _ context.CancelFunc) { _ = c.conn.Close() },
	} {
		for _, answered := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				f := newFleet(t)
				f.add("a", nil)
				c := f.caller(patient)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var finishes atomic.Int64
				stream := c.chat(ctx, grpc.OnFinish(func(error) { finishes.Add(1) }))
				if answered {
					answeredBy(t, "a:1")(say(stream, "1"))
				}
				if got := c.view("a").InFlight; got != 1 {
					t.Errorf("%d in flight", got)
				}
				end(c, stream, cancel)
				eventually(t, "it is done", func() bool { return c.view("a").InFlight == 0 && finishes.Load() > 0 })
				if view := c.view("a"); finishes.Load() != 1 || view.State != loadbalancer.Healthy || view.Latency != 0 {
					t.Errorf("finished %d times, with %+v", finishes.Load(), view)
				}
			})
		}
	}
}

func TestRepeatedStreamSendsItsMessagesAgain(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	sent := make(chan struct{})
	f.add("bad", func(ctx context.Context) error { <-sent; return failing(codes.Unavailable)(ctx) })
	good := f.add("good", nil)
	var header, trailer metadata.MD
	var remote peer.Peer
	stream := f.caller(patient).chat(loadbalancer.WithRepeatable(to(t, "bad")), grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&remote))
	request := &testpb.StreamingOutputCallRequest{Payload: payload("1")}
	must(t, stream.Send(request))
	request.Payload.Body[0] = '2'
	must(t, stream.Send(request))
	must(t, stream.CloseSend())
	close(sent)

	answeredBy(t, "good:1")(hear(stream))
	answeredBy(t, "good:2")(hear(stream))
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	own, _ := stream.Header()
	wantEnvelope(t, good, header, trailer, remote)
	wantEnvelope(t, good, own, stream.Trailer(), remote)
}

func TestStreamThatMayHaveRunIsNotRepeated(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	sent := make(chan struct{})
	f.add("bad", func(ctx context.Context) error { <-sent; return failing(codes.Unavailable)(ctx) })
	good := f.add("good", nil)
	c := f.caller(patient)

	tooLong := c.chat(loadbalancer.WithRepeatable(to(t, "bad")))
	for range 3 {
		must(t, tooLong.Send(&testpb.StreamingOutputCallRequest{Payload: payload(strings.Repeat("x", 17<<10))}))
	}
	close(sent)
	_, err := tooLong.Recv()
	wantCode(t, err, codes.Unavailable)

	var trailer metadata.MD
	_, err = c.listen(to(t, "bad"), grpc.Trailer(&trailer))
	wantCode(t, err, codes.Unavailable)
	if good.calls.Load() != 0 || len(trailer["trailer-of"]) != 1 {
		t.Errorf("%d calls were repeated, and the trailer is %v", good.calls.Load(), trailer)
	}
}

func TestLargeUpload(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.add("a", nil)
	c := f.caller(patient)
	stream, err := c.StreamingInputCall(t.Context())
	must(t, err)
	for range 500 {
		must(t, stream.Send(&testpb.StreamingInputCallRequest{Payload: payload(strings.Repeat("x", 10_000))}))
	}
	reply, err := stream.CloseAndRecv()
	if err != nil || reply.GetAggregatedPayloadSize() != 5_000_000 || c.view("a").InFlight != 0 {
		t.Errorf("got %v, %v, with %d in flight", reply, err, c.view("a").InFlight)
	}
}

func TestStreamOutlivesItsInstancesRecord(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a := f.add("a", nil)
	c := f.caller(patient)
	stream := c.chat(t.Context())
	answeredBy(t, "a:1")(say(stream, "1"))
	must(t, f.registry.Deregister(t.Context(), a.record))
	eventually(t, "it is unlisted", func() bool { return c.view("a").Instance.ID == "" })
	answeredBy(t, "a:2")(say(stream, "2"))
	must(t, stream.CloseSend())
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	eventually(t, "its connection closes", func() bool { return a.listener.open.Load() == 0 })
}

// The servers have grpc-go's default policy, which hangs up at the fourth ping.
func TestSilentStreamsAndSlowCallsAreNoFreeze(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	probed, release := context.WithCancel(t.Context())
	defer release()
	slow := f.add("slow", func(context.Context) error { <-probed.Done(); return nil })
	other := f.add("other", nil)
	c := f.caller("defaults: {freeze_timeout: 2s, connect_timeout: 1m}")
	stream := c.chat(loadbalancer.WithRepeatable(to(t, "slow")))
	read := make(chan string, 1)
	go func() { id, _ := c.read(to(t, "slow")); read <- id }()
	// Probes thin out, so these span more than the freeze timeout.
	eventually(t, "it is probed again and again", func() bool { return slow.calls.Load() == 2 && slow.listener.settings.Load() >= 6 })
	release()
	answeredBy(t, "slow")(<-read, nil)
	answeredBy(t, "slow:1")(say(stream, "1"))
	if other.calls.Load() != 0 || c.view("slow").State != loadbalancer.Healthy {
		t.Errorf("%d calls were duplicated, and the instance is %v", other.calls.Load(), c.view("slow").State)
	}
	if got := slow.listener.accepted.Load(); got >= slow.listener.settings.Load() {
		t.Errorf("%d connections: each probe made its own", got)
	}
}

// A watch may wait for days for its first message, on the instances that came up first.
func TestSilentStreamsKeepNoCallsAway(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.add("a", nil)
	f.add("b", nil)
	c := f.caller(patient)
	for range 10 {
		c.chat(to(t, "a"))
	}
	turns := map[string]int{}
	for range 4 { // too few for latency to count
		id, err := c.write(t.Context())
		must(t, err)
		turns[id]++
	}
	if turns["a"] != 2 {
		t.Errorf("calls = %v", turns)
	}
}
