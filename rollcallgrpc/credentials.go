package rollcallgrpc

import (
	"context"
	"errors"
	"fmt"
	"net"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/rollcall/rollcall/loadbalancer"
)

// undecidedCredentials stand in for a channel's, which grpc-go asks for before any
// instance is known. They are TLS, so that a channel which uses them after all is safe.
type undecidedCredentials struct {
	credentials.TransportCredentials
}

func newUndecidedCredentials() undecidedCredentials {
	return undecidedCredentials{credentials.NewTLS(nil)}
}

func (u undecidedCredentials) Clone() credentials.TransportCredentials { return u }

// endpointCredentials are those of one connection, as a [credentials.Bundle].
type endpointCredentials struct{ conn *connection }

func (c endpointCredentials) PerRPCCredentials() credentials.PerRPCCredentials { return nil }

func (c endpointCredentials) NewWithMode(string) (credentials.Bundle, error) {
	return nil, errors.ErrUnsupported
}

func (c endpointCredentials) TransportCredentials() credentials.TransportCredentials {
	if c.conn.link.endpoint.Secure() {
		return handshaker{credentials.NewTLS(nil), c.conn}
	}
	return handshaker{insecure.NewCredentials(), c.conn}
}

// handshaker takes all but the handshake from credentials of its kind.
type handshaker struct {
	credentials.TransportCredentials
	conn *connection
}

func (h handshaker) ClientHandshake(ctx context.Context, _ string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	wire := &loadbalancer.WireConn{Conn: raw}
	h.conn.wire.Store(wire)
	return handshake(ctx, h.conn.link.endpoint, wire)
}

// handshake secures a connection as the instance and the peer's settings say.
func handshake(ctx context.Context, e *loadbalancer.Endpoint, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if !e.Secure() {
		return insecure.NewCredentials().ClientHandshake(ctx, "", raw)
	}
	settings, err := e.TLSConfig()
	if err != nil {
		return nil, nil, err
	}
	conn, info, err := credentials.NewTLS(settings).ClientHandshake(ctx, settings.ServerName, raw)
	if err != nil {
		return nil, nil, fmt.Errorf("TLS handshake with %s: %w", settings.ServerName, err)
	}
	return conn, info, nil
}
