package rollcallgrpc_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"

	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/rollcallgrpc"
)

func TestSharesFollowWeightsAsTheyChange(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	light, heavy := f.serve("a", nil), f.serve("b", nil)
	// The default strategy would also mind a loaded machine's pauses.
	c := f.caller(patient + "services: {shop: {strategy: " + loadbalancer.RoundRobin + "}}")
	for range 2 {
		light.record.Weight, heavy.record.Weight = registration.WeightOf(1), registration.WeightOf(6)
		f.list(light.record)
		f.list(heavy.record)
		eventually(t, "the weights arrive", func() bool {
			_, _ = c.write(t.Context())
			return c.view(light.id).Instance.Weight == light.record.Weight && c.view(heavy.id).Instance.Weight == heavy.record.Weight
		})
		light.calls.Store(0)
		for range 700 {
			_, err := c.write(t.Context())
			must(t, err)
		}
		if got := light.calls.Load(); got < 90 || got > 110 {
			t.Errorf("%s got %d calls of 700, want about 100", light.id, got)
		}
		light, heavy = heavy, light
	}
}

func TestIdleAndClosedChannels(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	old := f.add("old", nil)
	busy := f.caller(patient)
	idle := busy.anotherChannel(grpc.WithIdleTimeout(200 * time.Millisecond))
	answeredBy(t, "old")(busy.write(t.Context()))
	answeredBy(t, "old")(idle.write(t.Context()))
	eventually(t, "the idle channel hangs up", func() bool { return idle.conn.GetState() == connectivity.Idle && old.listener.open.Load() == 1 })

	move := func(from *instance, name string) *instance {
		moved := f.serve(name, nil)
		moved.record.ID = from.record.ID
		f.list(moved.record)
		eventually(t, "the move is listed", func() bool { return busy.view(moved.record.ID).Instance.Port == moved.record.Port })
		eventually(t, "the old port has no connection", func() bool { return from.listener.open.Load() == 0 })
		return moved
	}
	moved := move(old, "moved")
	answeredBy(t, "moved")(busy.write(t.Context()))
	answeredBy(t, "moved")(idle.write(t.Context()))

	must(t, idle.conn.Close())
	_, err := idle.write(t.Context())
	wantCode(t, err, codes.Canceled)
	last := move(moved, "moved again")
	answeredBy(t, "moved again")(busy.write(t.Context()))
	must(t, busy.conn.Close())
	eventually(t, "the closed channel hangs up", func() bool { return last.listener.open.Load() == 0 })
}

func TestPortComesFromJavasMetadata(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	java := f.serve("java", nil)
	f.list(recordAt("java", listen(t).Addr().String()).WithFlatMetadata(map[string]string{"gRPC_port": fmt.Sprint(java.record.Port)}))
	answeredBy(t, "java")(f.caller(patient).write(to(t, "")))
}

type token struct{}

func (token) RequireTransportSecurity() bool { return true }

func (token) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "secret"}, nil
}

func TestTLS(t *testing.T) {
	t.Parallel()
	ca := testserver.NewCA(t)
	trusting := fmt.Sprintf("ca_file: %q", ca.File)
	for name, test := range map[string]struct {
		certifiedFor, settings string
		option                 grpc.DialOption
		wantErr                string
	}{
		"own host":          {"127.0.0.1", trusting, grpc.WithPerRPCCredentials(token{}), ""},
		"service name":      {"shop", trusting + ", server_name: shop", grpc.EmptyDialOption{}, ""},
		"insecure by habit": {"127.0.0.1", trusting, grpc.WithTransportCredentials(insecure.NewCredentials()), ""},
		"own credentials":   {"127.0.0.1", "", grpc.WithTransportCredentials(credentials.NewTLS(ca.Issue().Config())), ""},
		"wrong name":        {"other", trusting + ", server_name: shop", grpc.EmptyDialOption{}, "TLS handshake with shop"},
		"unknown authority": {"127.0.0.1", "", grpc.EmptyDialOption{}, "certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t)
			slowEnoughToProbe := func(context.Context) error { time.Sleep(400 * time.Millisecond); return nil }
			a := f.serve("a", slowEnoughToProbe, grpc.Creds(credentials.NewTLS(ca.Issue(test.certifiedFor).Config())))
			a.record.Secure = true
			f.list(a.record)
			c := f.caller("defaults: {freeze_timeout: 1m, connect_timeout: 1m, tls: {"+test.settings+"}}", test.option)
			_, err := c.write(t.Context())
			if state := c.view("a").State; test.wantErr == "" && (err != nil || state != loadbalancer.Healthy) {
				t.Errorf("got %v, and it is %v", err, state)
			}
			if test.wantErr != "" && (!errors.Is(err, loadbalancer.ErrNotSent) || !strings.Contains(err.Error(), test.wantErr)) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestTokenNeverTravelsInTheClear(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	plain := f.add("plain", nil)
	_, err := f.caller(patient, grpc.WithPerRPCCredentials(token{})).write(t.Context())
	if err == nil || plain.calls.Load() != 0 {
		t.Errorf("got %v after %d calls", err, plain.calls.Load())
	}
}

func TestAuthorityFollowsTheHostSetting(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	seen := make(chan string, 1)
	a := f.add("a", func(ctx context.Context) error {
		seen <- metadata.ValueFromIncomingContext(ctx, ":authority")[0]
		return nil
	})
	for yaml, want := range map[string]string{"": a.record.Addr(), "services: {shop: {host: service}}": "shop"} {
		answeredBy(t, "a")(f.caller(patient + yaml).write(t.Context()))
		answeredBy(t, want)(<-seen, nil)
	}
}

func TestConnectTimeoutMovesACallOn(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.add("good", nil)
	c := f.caller("defaults: {freeze_timeout: 0s, connect_timeout: 1s}")
	// The timeout must not be what the connection to this one has to beat.
	eventually(t, "it connects", func() bool { id, _ := c.write(t.Context()); return id == "good" })
	f.list(recordAt("mute", listen(t).Addr().String()))
	eventually(t, "both are listed", func() bool { return c.view("mute").Instance.ID != "" })
	answeredBy(t, "good")(c.write(to(t, "mute")))
	if view := c.view("mute"); view.State != loadbalancer.Down || !strings.Contains(view.Reason, "no connection within 1s") {
		t.Errorf("it is %v: %s", view.State, view.Reason)
	}
}

func TestOwnDialerAndInterceptorOrder(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	real := map[string]string{}
	for i, one := range []*instance{f.serve("bad", failing(codes.Unavailable)), f.serve("good", nil)} {
		listed := registration.Instance{ID: one.id, Service: "shop", Host: "only-the-dialer-knows.test", Port: i + 1}
		real[listed.Addr()] = one.record.Addr()
		f.list(listed)
	}
	client := rollcallgrpc.NewClient(f.node(patient).Balancer(), rollcallgrpc.ClientOptions{
		Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, real[addr])
		},
	})
	var seen []string
	noting := func(name string) grpc.UnaryClientInterceptor {
		return func(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			seen = append(seen, name)
			return invoke(ctx, method, request, reply, cc, options...)
		}
	}
	chain := grpc.WithChainUnaryInterceptor(noting("call"), client.UnaryInterceptor, noting("attempt"))
	conn, err := grpc.NewClient("rollcall:///shop", append([]grpc.DialOption{chain}, client.DialOptions()...)...)
	must(t, err)
	defer conn.Close()
	answeredBy(t, "good")((&caller{TestServiceClient: testpb.NewTestServiceClient(conn)}).read(to(t, "bad")))
	answeredBy(t, "call attempt attempt")(strings.Join(seen, " "), nil)
}

func TestMistakesInSettingUpAChannelAreExplained(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a := f.add("a", nil)
	c := f.caller(patient)
	for _, config := range []string{`{}`, `{"loadBalancingConfig": [{"round_robin": {}}]}`} {
		if _, err := c.anotherChannel(grpc.WithDefaultServiceConfig(config)).write(to(t, "")); err == nil || !strings.Contains(err.Error(), `[{"rollcall": {}}]`) {
			t.Errorf("with %s: %v", config, err)
		}
	}
	limited := grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"rollcall": {}}], "methodConfig": [{"name": [{}], "maxResponseMessageBytes": 1}]}`)
	_, err := c.anotherChannel(limited).write(t.Context())
	wantCode(t, err, codes.ResourceExhausted)

	for _, target := range []string{"rollcall://shop", "passthrough:///" + a.record.Addr()} {
		conn, err := grpc.NewClient(target, c.client.DialOptions()...)
		must(t, err)
		if _, err := testpb.NewTestServiceClient(conn).EmptyCall(to(t, ""), &testpb.Empty{}); err == nil || !strings.Contains(err.Error(), "rollcall:///service") {
			t.Errorf("with %s: %v", target, err)
		}
		must(t, conn.Close())
	}
	if _, err := c.client.Conn(""); !errors.Is(err, registration.ErrInvalid) {
		t.Errorf("with no service: %v", err)
	}
}
