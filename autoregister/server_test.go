package autoregister_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/autoregister"
	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// opaque hides a listener's type, as a limiter or a PROXY protocol reader does.
type opaque struct{ net.Listener }

func listen(t *testing.T, addr string) net.Listener {
	listener, err := net.Listen("tcp", addr)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestHTTPLearnsPortAndTLSFromTheListener(t *testing.T) {
	files := testserver.NewCA(t).Issue("127.0.0.1")
	pair, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
	must(t, err)
	wrapped := func(settings *tls.Config) func(*http.Server, net.Listener) error {
		settings.Certificates = []tls.Certificate{pair}
		return func(s *http.Server, l net.Listener) error { return s.Serve(opaque{tls.NewListener(l, settings)}) }
	}
	for name, serve := range map[string]func(*http.Server, net.Listener) error{
		"http":                (*http.Server).Serve,
		"http wrapped":        func(s *http.Server, l net.Listener) error { return s.Serve(opaque{l}) },
		"https":               func(s *http.Server, l net.Listener) error { return s.ServeTLS(l, files.CertFile, files.KeyFile) },
		"https wrapped":       wrapped(&tls.Config{}),
		"https wrapped, mTLS": wrapped(&tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12}),
	} {
		t.Run(name, func(t *testing.T) {
			ownBase := make(chan struct{})
			server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), BaseContext: func(net.Listener) context.Context {
				close(ownBase)
				return context.Background()
			}}
			defer server.Close()
			f := newFixture(t, registration.Config{}, autoregister.Config{})
			f.AddServer(autoregister.HTTP(server, f.Traffic().Middleware))
			listener := listen(t, "127.0.0.1:0")
			go func() { _ = serve(server, listener) }()
			must(t, f.Start(t.Context()))
			<-ownBase

			scheme, _, _ := strings.Cut(name, " ")
			if got, want := f.instances()[0].URI().String(), scheme+"://"+listener.Addr().String(); got != want {
				t.Errorf("registered %s, want %s", got, want)
			}
		})
	}
}

func TestServerThatStopsServingIsNotOffered(t *testing.T) {
	files := testserver.NewCA(t).Issue("127.0.0.1")
	for name, serve := range map[string]func(*http.Server, net.Listener) error{
		"plain":   (*http.Server).Serve,
		"wrapped": func(s *http.Server, l net.Listener) error { return s.Serve(opaque{l}) },
		"TLS":     func(s *http.Server, l net.Listener) error { return s.ServeTLS(l, files.CertFile, files.KeyFile) },
	} {
		t.Run(name, func(t *testing.T) {
			server, addr := &http.Server{ErrorLog: log.New(io.Discard, "", 0)}, testserver.FreeAddr(t)
			defer server.Close()
			f := newFixture(t, registration.Config{}, autoregister.Config{Readiness: autoregister.Readiness{Interval: time.Millisecond}})
			f.AddServer(autoregister.HTTP(server, f.Traffic().Middleware))
			first := listen(t, addr)
			go func() { _ = serve(server, first) }()
			must(t, f.Start(t.Context()))

			must(t, first.Close())
			f.awaitOffered(false)
			second := listen(t, addr)
			go func() { _ = serve(server, second) }()
			f.awaitOffered(true)
			must(t, server.Shutdown(t.Context()))
			f.awaitOffered(false)
		})
	}
}

func TestClosedListenerIsNotOffered(t *testing.T) {
	listener, watched := autoregister.Listener(registration.PortGRPC, listen(t, "127.0.0.1:0"))
	f := newFixture(t, registration.Config{}, autoregister.Config{Readiness: autoregister.Readiness{Interval: time.Millisecond}}, watched)
	server := &http.Server{}
	go func() { _ = server.Serve(listener) }()
	must(t, f.Start(t.Context()))
	f.awaitOffered(true)
	must(t, server.Close())
	f.awaitOffered(false)
}

func TestServerThatNeverServesIsAnError(t *testing.T) {
	f := newFixture(t, registration.Config{}, autoregister.Config{}, autoregister.HTTP(&http.Server{}, nil))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := f.Start(ctx); err == nil || !strings.Contains(err.Error(), "did not begin to serve") {
		t.Errorf("got %v", err)
	}
}

func advertising(addr string) registration.Config {
	return registration.Config{Service: "pay", Advertise: registration.Advertise{Port: int(netip.MustParseAddrPort(addr).Port())}}
}

func TestHiddenServerIsRegisteredOnceItAccepts(t *testing.T) {
	addr := testserver.FreeAddr(t)
	early := newFixture(t, advertising(addr), autoregister.Config{})
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := early.Start(ctx); err == nil || !strings.Contains(err.Error(), "nothing accepts") || early.listed() != "" {
		t.Errorf("with the port closed, got %v", err)
	}

	f := newFixture(t, advertising(addr), autoregister.Config{}, listeningAt("grpc:9090"))
	started := make(chan error)
	go func() { started <- f.Start(t.Context()) }()
	listen(t, addr)
	must(t, <-started)
	if got := f.instances()[0]; got.Addr() != addr || got.Ports["grpc"] != 9090 {
		t.Errorf("registered %+v", got)
	}
}

func TestOnBehalfFollowsTheCheck(t *testing.T) {
	addr := testserver.FreeAddr(t)
	reg := registry.New(memory.NewStore().Driver(), registry.Options{})
	defer reg.Close(context.Background())
	monitor, err := health.NewMonitor(health.Config{Type: "tcp", Options: health.Options{Interval: 10 * time.Millisecond}})
	must(t, err)
	auto := autoregister.OnBehalf(reg, advertising(addr), monitor, autoregister.Config{}, slog.New(slog.DiscardHandler))
	must(t, auto.Start(t.Context()))
	defer func() { must(t, auto.Stop(t.Context())) }()

	updates, err := reg.Watch(t.Context(), "pay")
	must(t, err)
	next := func(want int) {
		t.Helper()
		if got := (<-updates).Len(); got != want {
			t.Fatalf("%d instances, want %d", got, want)
		}
	}
	next(0)
	database := listen(t, addr)
	next(1)
	must(t, database.Close())
	next(0)
}

func Example() {
	ctx := context.Background()
	reg := registry.New(memory.NewStore().Driver(), registry.Options{})
	defer reg.Close(ctx)

	auto := autoregister.New(reg, registration.Config{Service: "orders"}, autoregister.Config{}, slog.New(slog.DiscardHandler))
	auto.OnEvent(func(event autoregister.Event) { fmt.Println(event.Kind, event.Instance.Service) })
	server := &http.Server{Addr: "127.0.0.1:0"}
	auto.AddServer(autoregister.HTTP(server, auto.Traffic().Middleware))

	go func() { _ = server.ListenAndServe() }()
	fmt.Println(auto.Start(ctx))
	fmt.Println(auto.Stop(ctx), server.Shutdown(ctx))
	// Output:
	// BeforeRegister orders
	// AfterRegister orders
	// <nil>
	// BeforeDeregister orders
	// AfterDeregister orders
	// <nil> <nil>
}
