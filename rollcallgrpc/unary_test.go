package rollcallgrpc_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
)

func wantEnvelope(t *testing.T, from *instance, header, trailer metadata.MD, remote peer.Peer) {
	t.Helper()
	if strings.Join(header["header-of"], ",") != from.id || strings.Join(trailer["trailer-of"], ",") != from.id ||
		remote.Addr == nil || remote.Addr.String() != from.record.Addr() {
		t.Errorf("got header %v, trailer %v and peer %v; want those of %s", header, trailer, remote.Addr, from.id)
	}
}

func TestWhichAnswersAreRepeated(t *testing.T) {
	t.Parallel()
	same := func(ctx context.Context) context.Context { return ctx }
	for name, test := range map[string]struct {
		code     codes.Code
		yaml     string
		with     func(context.Context) context.Context
		repeated bool
	}{
		"write":           {codes.Unavailable, "", same, false},
		"read":            {codes.Unavailable, "", loadbalancer.WithRepeatable, true},
		"retry_writes":    {codes.Unavailable, "services: {shop: {retry_writes: true}}", same, true},
		"retries 0":       {codes.Unavailable, "services: {shop: {retries: 0}}", loadbalancer.WithRepeatable, false},
		"InvalidArgument": {codes.InvalidArgument, "", loadbalancer.WithRepeatable, false},
		"Internal":        {codes.Internal, "", loadbalancer.WithRepeatable, false},
		"Exhausted":       {codes.ResourceExhausted, "", loadbalancer.WithRepeatable, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			bad, good := f.add("bad", failing(test.code)), f.add("good", nil)
			c := f.caller(patient + test.yaml)
			var header, trailer metadata.MD
			var remote peer.Peer
			finishes := 0
			id, err := c.write(test.with(to(t, "bad")), grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&remote), grpc.OnFinish(func(error) { finishes++ }))
			if test.repeated {
				answeredBy(t, "good")(id, err)
				wantEnvelope(t, good, header, trailer, remote)
			} else if !errors.Is(err, status.Error(test.code, "says the handler")) || good.calls.Load() != 0 || len(trailer["trailer-of"]) != 1 {
				t.Errorf("got %v with %v, and the sibling %d calls", err, trailer, good.calls.Load())
			}
			if bad.calls.Load() != 1 || finishes != 1 || c.view("bad").InFlight+c.view("good").InFlight != 0 {
				t.Errorf("ran %d times, finished %d times, or is still in flight", bad.calls.Load(), finishes)
			}
		})
	}
}

func TestCallThatWasNotSentMovesOn(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]func(*caller, context.Context) (string, error){
		"unary":  func(c *caller, ctx context.Context) (string, error) { return c.write(ctx) },
		"stream": func(c *caller, ctx context.Context) (string, error) { return say(c.chat(ctx), "") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			_, network := f.addProxied("dead", nil)
			f.add("good", nil)
			network.Cut()
			c := f.caller(patient)
			id, err := call(c, to(t, "dead"))
			answeredBy(t, "good")(strings.TrimSuffix(id, ":"), err)
			if got := c.view("dead").State; got != loadbalancer.Down {
				t.Errorf("it is %v", got)
			}
			network.Restore()
			eventually(t, "it is back", func() bool { return c.view("dead").State == loadbalancer.Healthy })
			id, err = call(c, to(t, "dead"))
			answeredBy(t, "dead")(strings.TrimSuffix(id, ":"), err)
		})
	}
}

func TestBrokenConnectionRepeatsOnlyReads(t *testing.T) {
	t.Parallel()
	for _, read := range []bool{false, true} {
		f := newFleet(t)
		dying, network := f.addProxied("dying", func(ctx context.Context) error { <-ctx.Done(); return nil })
		good := f.add("good", nil)
		c := f.caller(patient)
		go func() {
			for dying.calls.Load() == 0 && t.Context().Err() == nil {
				time.Sleep(time.Millisecond)
			}
			network.Cut()
		}()
		if read {
			answeredBy(t, "good")(c.read(to(t, "dying")))
			continue
		}
		_, err := c.write(to(t, "dying"))
		wantCode(t, err, codes.Unavailable)
		if errors.Is(err, loadbalancer.ErrNotSent) || good.calls.Load() != 0 || !strings.Contains(err.Error(), `"dying"`) {
			t.Errorf("got %v, and the sibling %d calls", err, good.calls.Load())
		}
	}
}

func TestNoWriteIsLostOrDoubledAsConnectionsAge(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	const age = 100 * time.Millisecond
	aging := grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: age})
	a, b := f.add("a", nil, aging), f.add("b", nil, aging)
	c := f.caller(patient)
	var made atomic.Int64
	var load sync.WaitGroup
	for worker := range 4 {
		load.Go(func() {
			for a.listener.accepted.Load()+b.listener.accepted.Load() < 20 && !t.Failed() {
				call := c.write
				if worker%2 == 0 {
					call = c.listen
				}
				began := time.Now()
				switch _, err := call(t.Context()); {
				case err == nil:
					made.Add(1)
				case errors.Is(err, loadbalancer.ErrNotSent) && time.Since(began) > age:
					// On a starved machine, each new connection can be too old before the call is on it.
				default:
					t.Error(err)
				}
			}
		})
	}
	load.Wait()
	if ran := a.calls.Load() + b.calls.Load(); ran != made.Load() {
		t.Errorf("%d calls ran %d times", made.Load(), ran)
	}
}

func TestErrorsHaveAStatusAndACause(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	c := f.caller(patient)
	check := func(ctx context.Context, code codes.Code, causes ...error) {
		t.Helper()
		_, unary := c.write(ctx)
		_, stream := c.listen(ctx)
		for _, err := range []error{unary, stream} {
			wantCode(t, err, code)
			for _, cause := range causes {
				if !errors.Is(err, cause) {
					t.Errorf("%v is not %v", err, cause)
				}
			}
		}
	}
	check(t.Context(), codes.Unavailable, loadbalancer.ErrNoInstances, loadbalancer.ErrNotSent)

	_, network := f.addProxied("a", func(ctx context.Context) error { <-t.Context().Done(); return ctx.Err() })
	eventually(t, "it is listed", func() bool { return c.view("a").Instance.ID != "" })
	check(routing.WithSelector(t.Context(), routing.Equal("version", "9")), codes.Unavailable, routing.ErrNoMatch)
	check(metadata.AppendToOutgoingContext(t.Context(), "bad key", "x"), codes.Internal)
	short, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	check(short, codes.DeadlineExceeded, context.DeadlineExceeded)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	check(cancelled, codes.Canceled, context.Canceled)
	_, err := c.UnaryCall(t.Context(), &testpb.SimpleRequest{Payload: payload("too long")}, grpc.MaxCallSendMsgSize(1))
	wantCode(t, err, codes.ResourceExhausted)
	if got := c.view("a"); got.State != loadbalancer.Healthy {
		t.Errorf("the caller's faults were held against it: %+v", got)
	}

	network.Cut()
	c = c.anotherChannel()
	check(t.Context(), codes.Unavailable, loadbalancer.ErrNotSent)
	c.node.Balancer().Close()
	check(t.Context(), codes.Unavailable, loadbalancer.ErrClosed)
}

func TestWaitForReadyWaitsForAnInstance(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	c := f.caller(patient, grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	short, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := c.write(short)
	wantCode(t, err, codes.DeadlineExceeded)

	late := f.serve("late", nil)
	time.AfterFunc(100*time.Millisecond, func() { _ = f.registry.Register(t.Context(), late.record) })
	answeredBy(t, "late:hello")(c.listen(to(t, "")))
}

func TestFrozenInstance(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	_, network := f.addProxied("frozen", nil)
	good := f.add("good", nil)
	ctx := to(t, "frozen")
	const yaml = "defaults: {freeze_timeout: 1s, connect_timeout: 1m}"
	// Each has a view of its own, so that each has to find the freeze.
	reader, listener, writer, newcomer := f.caller(yaml), f.caller(yaml), f.caller(yaml), f.caller(yaml)
	for _, c := range []*caller{reader, listener, writer} {
		eventually(t, "it connects", func() bool { id, _ := c.write(ctx); return id == "frozen" && c.view(id).State == loadbalancer.Healthy })
	}
	network.Blackhole()
	before := good.calls.Load()
	written := make(chan string, 1)
	go func() { id, _ := writer.write(ctx); written <- id }()

	var header, trailer metadata.MD
	var remote peer.Peer
	reply := &testpb.SimpleResponse{Username: "left over"}
	must(t, reader.conn.Invoke(loadbalancer.WithRepeatable(ctx), testpb.TestService_UnaryCall_FullMethodName, &testpb.SimpleRequest{}, reply,
		grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&remote)))
	if reply.GetServerId() != "good" || reply.GetUsername() != "" {
		t.Errorf("got %v", reply)
	}
	wantEnvelope(t, good, header, trailer, remote)
	answeredBy(t, "good:hello")(listener.listen(loadbalancer.WithRepeatable(ctx)))
	answeredBy(t, "good")(newcomer.write(ctx)) // It waited for a connection, so it was not sent.
	eventually(t, "the writer notices", func() bool { return writer.view("frozen").State == loadbalancer.Frozen })
	if got := good.calls.Load() - before; got != 3 || reader.view("frozen").InFlight+listener.view("frozen").InFlight != 0 {
		t.Errorf("the sibling got %d calls, want 3; or a lost race is still in flight", got)
	}

	network.Restore()
	answeredBy(t, "frozen")(<-written, nil)
	eventually(t, "it is called again", func() bool { id, _ := reader.write(ctx); return id == "frozen" })
}

func TestDrainMarkIsObeyedByACallWithNoOptions(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.add("a", func(ctx context.Context) error {
		return grpc.SetTrailer(ctx, metadata.Pairs("rollcall-leaving", "a x"))
	})
	c := f.caller(patient)
	answeredBy(t, "a")(c.write(t.Context()))
	if got := c.view("a").State; got != loadbalancer.Leaving {
		t.Errorf("it is %v", got)
	}
}

func TestDrainMarkIsObeyedAndStripped(t *testing.T) {
	t.Parallel()
	for name, set := range map[string]func(context.Context, metadata.MD) error{"header": grpc.SetHeader, "trailer": grpc.SetTrailer} {
		for _, streams := range []bool{false, true} {
			f := newFleet(t)
			marking := func(mark string) func(context.Context) error {
				return func(ctx context.Context) error { return set(ctx, metadata.Pairs("rollcall-leaving", mark)) }
			}
			f.add("leaving", marking("leaving x"))
			f.add("gateway", marking("another x"))
			c := f.caller(patient)
			call := c.write
			if streams {
				call = c.listen
			}
			for id, want := range map[string]loadbalancer.State{"leaving": loadbalancer.Leaving, "gateway": loadbalancer.Healthy} {
				var header, trailer metadata.MD
				_, err := call(to(t, id), grpc.Header(&header), grpc.Trailer(&trailer))
				must(t, err)
				if header["rollcall-leaving"] != nil || trailer["rollcall-leaving"] != nil {
					t.Errorf("the caller saw the mark: %v, %v", header, trailer)
				}
				if tooLate := streams && name == "trailer"; !tooLate && c.view(id).State != want {
					t.Errorf("after a mark in the %s, %s is %v", name, id, c.view(id).State)
				}
			}
		}
	}
}
