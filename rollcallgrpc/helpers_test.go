package rollcallgrpc_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/rollcallgrpc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var quiet = slog.New(slog.DiscardHandler)

// fleet is a registry that a test's nodes share.
type fleet struct {
	t        testing.TB
	store    *memory.Store
	registry *registry.Registry
}

func newFleet(t testing.TB) *fleet {
	store := memory.NewStore()
	f := &fleet{t, store, registry.New(store.Driver(), registry.Options{Logger: quiet})}
	t.Cleanup(func() { must(t, f.registry.Close(context.Background())) })
	return f
}

func (f *fleet) config(yaml string) rollcall.Config {
	f.t.Helper()
	cfg := rollcall.Config{Listen: "127.0.0.1:0", Registry: registry.Config{URL: "memory://"}}
	must(f.t, config.DecodeYAML("rollcall.yaml", []byte(yaml), &cfg))
	return cfg
}

func (f *fleet) node(yaml string) *rollcall.Node {
	f.t.Helper()
	node, err := rollcall.New(f.t.Context(), f.config(yaml), rollcall.Options{Backends: []registry.Backend{f.store.Backend()}, Logger: quiet})
	must(f.t, err)
	f.t.Cleanup(func() { must(f.t, node.Close(context.Background())) })
	return node
}

func (f *fleet) listed(service string) []registration.Instance {
	instances, err := f.store.Driver().List(context.Background(), service)
	must(f.t, err)
	return instances
}

// caller is a process with a channel to the service "shop".
type caller struct {
	testpb.TestServiceClient
	t      testing.TB
	node   *rollcall.Node
	client *rollcallgrpc.Client
	conn   *grpc.ClientConn
}

func (f *fleet) caller(yaml string, options ...grpc.DialOption) *caller {
	node := f.node(yaml)
	c := &caller{t: f.t, node: node, client: rollcallgrpc.NewClient(node.Balancer(), rollcallgrpc.ClientOptions{})}
	return c.anotherChannel(options...)
}

func (c caller) anotherChannel(options ...grpc.DialOption) *caller {
	conn, err := grpc.NewClient("rollcall:///shop", append(c.client.DialOptions(), options...)...)
	must(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	c.conn, c.TestServiceClient = conn, testpb.NewTestServiceClient(conn)
	return &c
}

// write makes a call that has side effects, and returns who answered.
func (c *caller) write(ctx context.Context, options ...grpc.CallOption) (string, error) {
	reply, err := c.UnaryCall(ctx, &testpb.SimpleRequest{}, options...)
	return reply.GetServerId(), err
}

func (c *caller) read(ctx context.Context, options ...grpc.CallOption) (string, error) {
	return c.write(loadbalancer.WithRepeatable(ctx), options...)
}

func (c *caller) view(id string) loadbalancer.InstanceView {
	for _, service := range c.node.Balancer().Inspect() {
		for _, instance := range service.Instances {
			if service.Protocol == "grpc" && instance.Instance.ID == id {
				return instance
			}
		}
	}
	return loadbalancer.InstanceView{}
}

// to returns a context whose calls try the instance first.
func to(t testing.TB, id string) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return routing.WithPreferredInstance(ctx, id)
}

// instance is a plain gRPC server, as another SDK would run it, listed by hand.
type instance struct {
	*shop
	server   *grpc.Server
	listener *countingListener
	record   registration.Instance
}

func (f *fleet) serve(id string, before func(context.Context) error, options ...grpc.ServerOption) *instance {
	i := &instance{shop: &shop{id: id, before: before}, server: grpc.NewServer(options...), listener: &countingListener{Listener: listen(f.t)}}
	testpb.RegisterTestServiceServer(i.server, i.shop)
	go func() { _ = i.server.Serve(i.listener) }()
	f.t.Cleanup(i.server.Stop)
	i.record = recordAt(id, i.listener.Addr().String())
	return i
}

func (f *fleet) add(id string, before func(context.Context) error, options ...grpc.ServerOption) *instance {
	i := f.serve(id, before, options...)
	f.list(i.record)
	return i
}

// addProxied adds an instance whose network the test can break.
func (f *fleet) addProxied(id string, before func(context.Context) error) (*instance, *testserver.Proxy) {
	i := f.serve(id, before)
	proxy := testserver.NewProxy(f.t, i.record.Addr())
	i.record = recordAt(id, proxy.Addr)
	f.list(i.record)
	return i, proxy
}

func (f *fleet) list(record registration.Instance) {
	f.t.Helper()
	must(f.t, f.registry.Register(f.t.Context(), record))
}

func recordAt(id, addr string) registration.Instance {
	at := netip.MustParseAddrPort(addr)
	return registration.Instance{ID: id, Service: "shop", Host: at.Addr().String(), Port: int(at.Port())}
}

func listen(t testing.TB) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

type countingListener struct {
	net.Listener
	accepted, open atomic.Int64
	settings       atomic.Int64 // empty SETTINGS frames: each probe, and each connection's first frame
}

func (l *countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.accepted.Add(1)
	l.open.Add(1)
	return &countedConn{Conn: conn, listener: l}, nil
}

type countedConn struct {
	net.Conn
	listener *countingListener
	closed   atomic.Bool
}

func (c *countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.listener.settings.Add(int64(bytes.Count(p[:n], []byte{0, 0, 0, 4, 0, 0, 0, 0, 0})))
	return n, err
}

func (c *countedConn) Close() error {
	if !c.closed.Swap(true) {
		c.listener.open.Add(-1)
	}
	return c.Conn.Close()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// answeredBy checks the results of a call.
func answeredBy(t testing.TB, want string) func(string, error) {
	return func(got string, err error) {
		t.Helper()
		if got != want || err != nil {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	}
}

func wantCode(t testing.TB, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// patience bounds every wait. It is no target, and allows for a busy machine.
const patience = time.Minute

// patient keeps a pause of a loaded machine from passing for a freeze or a dead host.
const patient = "defaults: {freeze_timeout: 0s, connect_timeout: 1m}\n"
