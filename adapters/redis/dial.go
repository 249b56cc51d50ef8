package redis

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/connection"
)

// clientOptions describe a client whose sockets close when life ends, and that
// neither retries nor times out by itself: the session decides when a server is lost.
func clientOptions(life context.Context, addr, username string, password registry.Secret, security registry.TLS) *goredis.Options {
	return &goredis.Options{
		Addr: addr,
		Dialer: func(ctx context.Context, _, addr string) (net.Conn, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(life, cancel)()
			socket, err := dial(ctx, addr, security)
			if err != nil {
				return failedConn{err}, nil
			}
			return tiedConn{socket, context.AfterFunc(life, func() { socket.Close() })}, nil
		},
		CredentialsProviderContext: func(context.Context) (string, string, error) {
			secret, err := password.Reveal()
			return username, secret, err
		},
		Protocol: 2, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		MaxRetries:               -1, ReadTimeout: -1, WriteTimeout: -1, ContextTimeoutEnabled: true,
		PoolSize: 8, PoolTimeout: time.Minute, ConnMaxIdleTime: 20 * time.Second,
	}
}

func dial(ctx context.Context, addr string, security registry.TLS) (net.Conn, error) {
	var settings *tls.Config
	if security.IsSet() {
		var err error
		if settings, err = security.Load(); err != nil {
			return nil, err
		}
	}
	socket, err := (&net.Dialer{Timeout: connection.AnswerTimeout}).DialContext(ctx, "tcp", addr)
	if err != nil || settings == nil {
		return socket, err
	}
	host, _, _ := net.SplitHostPort(addr) // It was just dialled.
	settings.ServerName = cmp.Or(settings.ServerName, host)
	return tls.Client(socket, settings), nil // The first command makes the handshake.
}

// tiedConn closes with its session, which is the only way to interrupt go-redis.
type tiedConn struct {
	net.Conn
	untie func() bool
}

func (c tiedConn) Close() error {
	c.untie()
	return c.Conn.Close()
}

// failedConn reports a failure to connect at its first use. Given that error
// by the dialer, go-redis would print it to its global logger.
type failedConn struct{ err error }

func (c failedConn) Read([]byte) (int, error)       { return 0, c.err }
func (c failedConn) Write([]byte) (int, error)      { return 0, c.err }
func (failedConn) Close() error                     { return nil }
func (failedConn) LocalAddr() net.Addr              { return new(net.TCPAddr) }
func (failedConn) RemoteAddr() net.Addr             { return new(net.TCPAddr) }
func (failedConn) SetDeadline(time.Time) error      { return nil }
func (failedConn) SetReadDeadline(time.Time) error  { return nil }
func (failedConn) SetWriteDeadline(time.Time) error { return nil }
