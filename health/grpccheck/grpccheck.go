// Package grpccheck checks a server by gRPC's standard health service, grpc.health.v1.
package grpccheck

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall/health"
)

// Kind is the type grpc in a [health.Config].
var Kind = health.Kind{
	Type: "grpc",
	New: func(cfg health.Config, addr string) health.Checker {
		return Checker{Addr: addr, Service: cfg.Service, TLS: cfg.TLS}
	},
}

// Checker passes if the server says SERVING. Any other status is an ordinary
// failure, like HTTP's 503. A refused connection, an unknown service, a refused
// login and a server without the health service are [health.Definite].
type Checker struct {
	// Addr is a host and a port.
	Addr string
	// Service is the name to ask about. Empty means the whole server.
	Service string
	// TLS is used if any of it is set.
	TLS health.TLS
}

// Check uses a new connection: a kept one would wait out gRPC's backoff after an outage.
func (c Checker) Check(ctx context.Context) error {
	security := insecure.NewCredentials()
	if c.TLS.IsSet() {
		settings, err := c.TLS.Load()
		if err != nil {
			return err
		}
		security = credentials.NewTLS(settings)
	}
	var dialErr atomic.Pointer[error] // gRPC would reduce it to text.
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.Addr)
		if err != nil {
			dialErr.Store(&err)
		}
		return conn, err
	}
	target := url.URL{Scheme: "passthrough", Path: "/" + c.Addr}
	conn, err := grpc.NewClient(target.String(),
		grpc.WithTransportCredentials(security), grpc.WithContextDialer(dial), grpc.WithUserAgent(health.UserAgent))
	if err != nil {
		return err
	}
	defer conn.Close()

	answer, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: c.Service})
	switch status.Code(err) {
	case codes.OK:
		if answer.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
			return fmt.Errorf("%s is %s", c.Addr, answer.GetStatus())
		}
		return nil
	case codes.Unimplemented:
		return health.Definite(fmt.Errorf("%s has no grpc.health.v1 service: register one, or use a tcp check", c.Addr))
	case codes.NotFound:
		return health.Definite(fmt.Errorf("%s does not know the service %q", c.Addr, c.Service))
	case codes.Unauthenticated, codes.PermissionDenied:
		err = health.Definite(err)
	}
	if cause := dialErr.Load(); cause != nil {
		return *cause
	}
	return fmt.Errorf("%s: %w", c.Addr, err)
}
