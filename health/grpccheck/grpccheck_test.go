package grpccheck_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	grpchealth "google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/health/grpccheck"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serve starts a server, with a health service unless states is nil.
func serve(states *grpchealth.Server, options ...grpc.ServerOption) (addr *net.TCPAddr, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer(options...)
	if states != nil {
		grpc_health_v1.RegisterHealthServer(server, states)
	}
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().(*net.TCPAddr), server.Stop
}

func TestOutcomes(t *testing.T) {
	states := grpchealth.NewServer()
	states.SetServingStatus("busy", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	cert := testserver.NewCA(t).Issue("127.0.0.1")
	trust := health.TLS{CAFile: cert.CAFile, CertFile: cert.CertFile, KeyFile: cert.KeyFile}
	plain, stop := serve(states)
	defer stop()
	bare, stop := serve(nil)
	defer stop()
	secure, stop := serve(states, grpc.Creds(credentials.NewTLS(cert.Config())))
	defer stop()

	for name, c := range map[string]struct {
		port           int
		cfg            health.Config
		pass, definite bool
	}{
		"serving":           {port: plain.Port, pass: true},
		"not serving":       {port: plain.Port, cfg: health.Config{Service: "busy"}},
		"unknown service":   {port: plain.Port, cfg: health.Config{Service: "other"}, definite: true},
		"no health service": {port: bare.Port, definite: true},
		"refused":           {port: testserver.FreePort(t), definite: true},
		"TLS":               {port: secure.Port, cfg: health.Config{TLS: trust}, pass: true},
		"untrusted":         {port: secure.Port, cfg: health.Config{TLS: health.TLS{Enabled: true}}},
	} {
		c.cfg.Type = "grpc"
		monitor, err := health.NewMonitor(c.cfg, grpccheck.Kind)
		if err != nil {
			t.Fatal(err)
		}
		instance := registration.Instance{Host: "127.0.0.1", Port: bare.Port, Ports: map[string]int{registration.PortGRPC: c.port}}
		if err := monitor.Checker(instance).Check(t.Context()); (err == nil) != c.pass || health.IsDefinite(err) != c.definite {
			t.Errorf("%s gave %v (definite: %t)", name, err, health.IsDefinite(err))
		}
	}
}

func ExampleChecker() {
	addr, stop := serve(grpchealth.NewServer())
	defer stop()

	fmt.Println(grpccheck.Checker{Addr: addr.String()}.Check(context.Background()))
	// Output: <nil>
}
