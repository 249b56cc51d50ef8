package rollcallgrpc_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/fx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/rollcallgrpc"
)

func (f *fleet) app(yaml string, options ...fx.Option) *fx.App {
	cfg := f.config(yaml)
	return fx.New(fx.NopLogger, fx.Supply(quiet), rollcall.Configure(func(c *rollcall.Config) { *c = cfg }),
		fx.Options(options...), rollcall.Module(f.store.Backend()), rollcallgrpc.Module())
}

func (f *fleet) start(yaml string, options ...fx.Option) *fx.App {
	f.t.Helper()
	app := f.app(yaml, options...)
	must(f.t, app.Start(f.t.Context()))
	f.t.Cleanup(func() { must(f.t, app.Stop(context.Background())) })
	return app
}

func serving(s testpb.TestServiceServer) fx.Option {
	return fx.Options(rollcallgrpc.Server(), fx.Invoke(func(server grpc.ServiceRegistrar) { testpb.RegisterTestServiceServer(server, s) }))
}

func answering(text string) fx.Option {
	return fx.Options(rollcall.HTTPServer(), fx.Provide(func() http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
	}))
}

func get(ctx context.Context, client *rollcall.Client, url string) (string, error) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	res, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	return string(body), err
}

// direct returns a channel such as a caller without Rollcall has.
func direct(t testing.TB, addr string) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestOneProcessRegistersBothPorts(t *testing.T) {
	t.Parallel()
	const yaml = "service: shop\nlisten_grpc: 127.0.0.1:0"
	for name, run := range map[string]func(*testing.T, *fleet){
		"HTTP first": func(_ *testing.T, f *fleet) { f.start(yaml, answering("by HTTP"), serving(&shop{id: "by gRPC"})) },
		"gRPC first": func(_ *testing.T, f *fleet) { f.start(yaml, serving(&shop{id: "by gRPC"}), answering("by HTTP")) },
		"own server": func(t *testing.T, f *fleet) {
			f.start(yaml, answering("by HTTP"), fx.Invoke(func(lifecycle fx.Lifecycle, node *rollcall.Node) {
				server := grpc.NewServer(rollcallgrpc.ServerOptions(node)...)
				testpb.RegisterTestServiceServer(server, &shop{id: "by gRPC"})
				lifecycle.Append(fx.StartStopHook(func() {
					listener := rollcallgrpc.Watch(node, listen(t))
					go func() { _ = server.Serve(listener) }()
				}, server.GracefulStop))
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t)
			run(t, f)
			listed := f.listed("shop")
			if len(listed) != 1 || listed[0].Secure || listed[0].AddrOf(registration.PortGRPC) == listed[0].Addr() ||
				listed[0].FlatMetadata()["gRPC_port"] != strconv.Itoa(listed[0].Ports[registration.PortGRPC]) {
				t.Fatalf("listed %+v", listed)
			}
			c := f.caller(patient)
			answeredBy(t, "by gRPC")(c.write(t.Context()))
			answeredBy(t, "by HTTP")(get(t.Context(), c.node.Client(), "http://shop/"))
		})
	}
}

func TestRollingRestartLosesNoWrite(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	var shops []*shop
	start := func() *fx.App {
		shops = append(shops, &shop{id: strconv.Itoa(len(shops))})
		return f.start("service: shop", serving(shops[len(shops)-1]))
	}
	apps := []*fx.App{start(), start(), start()}
	c := f.caller(patient)
	var made atomic.Int64
	var done atomic.Bool
	var load sync.WaitGroup
	for _, call := range []func() error{
		func() error { _, err := c.write(t.Context()); return err },
		func() error { _, err := c.listen(t.Context()); return err },
	} {
		load.Go(func() {
			for ; !done.Load(); time.Sleep(time.Millisecond) {
				made.Add(1)
				if err := call(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for i, app := range apps {
		eventually(t, "the instance gets calls", func() bool { return shops[i].calls.Load() > 0 })
		must(t, app.Stop(t.Context()))
		start()
	}
	done.Store(true)
	load.Wait()
	var ran int64
	for _, s := range shops {
		ran += s.calls.Load()
	}
	if ran != made.Load() {
		t.Errorf("%d calls ran %d times", made.Load(), ran)
	}
}

func TestDrainMarksAnswersAndWaitsForCallsButNotForHealthChecks(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	release := make(chan struct{})
	s := &shop{id: "a", before: func(ctx context.Context) error {
		if metadata.ValueFromIncomingContext(ctx, "hold") != nil {
			<-release
		}
		return nil
	}}
	app := f.start("service: shop\ndrain: {max: 1h}", serving(s))
	record := f.listed("shop")[0]
	conn := direct(t, record.Addr())
	plain := &caller{TestServiceClient: testpb.NewTestServiceClient(conn)}
	health := func() healthpb.HealthCheckResponse_ServingStatus {
		reply, _ := healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{})
		return reply.GetStatus()
	}
	if got := health(); got != healthpb.HealthCheckResponse_SERVING {
		t.Fatalf("health is %v", got)
	}
	held, stopped := make(chan error), make(chan error, 1)
	go func() { _, err := plain.write(metadata.AppendToOutgoingContext(t.Context(), "hold", "1")); held <- err }()
	eventually(t, "the call arrives", func() bool { return s.calls.Load() == 1 })
	go func() { stopped <- app.Stop(t.Context()) }()
	eventually(t, "it leaves", func() bool { return len(f.listed("shop")) == 0 })

	var trailer metadata.MD
	answeredBy(t, "a")(plain.write(t.Context(), grpc.Trailer(&trailer)))
	var header metadata.MD
	answeredBy(t, "a:hello")(plain.listen(t.Context(), grpc.Header(&header)))
	for _, md := range []metadata.MD{trailer, header} {
		if mark := md.Get(registration.HeaderLeaving); len(mark) != 1 || !record.IsNamedBy(mark[0]) {
			t.Errorf("no mark in %v", md)
		}
	}
	time.Sleep(time.Second) // longer than a drain stays for calls that are over
	if got := health(); got != healthpb.HealthCheckResponse_NOT_SERVING {
		t.Errorf("during an open call, health is %v", got)
	}
	close(release)
	must(t, <-held)
	eventually(t, "it stops under health checks", func() bool { health(); return len(stopped) == 1 })
	must(t, <-stopped)
}

// almostDue always has a second left, so that each step of a stop gets its share, and no pause ends the whole.
type almostDue struct{ context.Context }

func (almostDue) Deadline() (time.Time, bool) { return time.Now().Add(time.Second), true }

func TestStopCutsAStreamThatNeverEnds(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	app := f.start("service: shop", serving(&shop{id: "a"}))
	stream := f.caller(patient).chat(t.Context())
	answeredBy(t, "a:1")(say(stream, "1"))
	if err := app.Stop(almostDue{t.Context()}); err == nil || !strings.Contains(err.Error(), "still open") {
		t.Errorf("stop returned %v", err)
	}
	if _, err := stream.Recv(); err == nil {
		t.Error("the stream lives on")
	}
}

func TestHealthWatchAndReflectionDoNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	app := f.start("service: shop", rollcallgrpc.Server(), fx.Invoke(func(server *grpc.Server) {
		healthpb.RegisterHealthServer(server, health.NewServer())
		reflection.Register(server)
	}))
	conn := direct(t, f.listed("shop")[0].Addr())
	watch, err := healthpb.NewHealthClient(conn).Watch(t.Context(), &healthpb.HealthCheckRequest{})
	must(t, err)
	_, err = watch.Recv()
	must(t, err)
	session, err := reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	must(t, err)
	must(t, session.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}))
	_, err = session.Recv()
	must(t, err)
	must(t, app.Stop(t.Context())) // It fails if it has to cut a stream.
}

func TestServeWithoutFxOverMutualTLS(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	ca := testserver.NewCA(t)
	own, theirs := ca.Issue("127.0.0.1"), ca.Issue()
	node := f.node(fmt.Sprintf("service: shop\nlisten_tls: {cert_file: %q, key_file: %q, client_ca_file: %q}", own.CertFile, own.KeyFile, ca.File))
	server, err := rollcallgrpc.NewServer(node)
	must(t, err)
	testpb.RegisterTestServiceServer(server, &shop{id: "a"})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	served := make(chan error)
	go func() { served <- rollcallgrpc.Serve(ctx, node, server) }()
	eventually(t, "it registers", func() bool { return len(f.listed("shop")) == 1 })

	c := f.caller(fmt.Sprintf("defaults: {connect_timeout: 1m, tls: {cert_file: %q, key_file: %q, ca_file: %q}}", theirs.CertFile, theirs.KeyFile, ca.File))
	answeredBy(t, "a")(c.write(t.Context()))
	if !f.listed("shop")[0].Secure {
		t.Error("not listed as secure")
	}
	cancel()
	must(t, <-served)
	if listed := f.listed("shop"); len(listed) != 0 {
		t.Errorf("still listed: %v", listed)
	}
}

func TestStartRefusesWhatCannotBeServed(t *testing.T) {
	t.Parallel()
	secured := grpc.Creds(credentials.NewTLS(testserver.NewCA(t).Issue("127.0.0.1").Config()))
	f := newFleet(t)
	err := f.app("service: shop\nlisten_grpc: 127.0.0.1:0", answering("plain"), rollcallgrpc.Server(secured)).Start(t.Context())
	if !errors.Is(err, registration.ErrInvalid) || !strings.Contains(err.Error(), "TLS") {
		t.Errorf("with TLS on one port only: %v", err)
	}
	taken := listen(t).Addr().String()
	if err := f.app("service: shop\nlisten_grpc: "+taken, rollcallgrpc.Server()).Start(t.Context()); err == nil || !strings.Contains(err.Error(), taken) {
		t.Errorf("on a port that is taken: %v", err)
	}
	if err := (rollcall.Config{ListenGRPC: "nine"}).Validate(); err == nil || !strings.Contains(err.Error(), "listen_grpc") {
		t.Errorf("with a bad address: %v", err)
	}
	if listed := f.listed("shop"); len(listed) != 0 {
		t.Errorf("listed: %v", listed)
	}
}
