package autoregister

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
)

// HTTP returns the [Server] for an *http.Server that has not started yet. It chains
// the server's BaseContext, which net/http calls with the live listener, so it learns
// the real port however the server is started. At that moment it puts wrap around the handler.
func HTTP(server *http.Server, wrap func(http.Handler) http.Handler) Server {
	watched := &httpServer{listening: make(chan struct{})}
	base := server.BaseContext
	var first sync.Once
	server.BaseContext = func(listener net.Listener) context.Context {
		first.Do(func() {
			if server.Handler == nil {
				server.Handler = http.DefaultServeMux
			}
			server.Handler = wrap(server.Handler)
			watched.listener = listener
			watched.latest.Store(&listener)
			close(watched.listening)
		})
		if fmt.Sprint(listener.Addr()) == fmt.Sprint(watched.listener.Addr()) {
			watched.latest.Store(&listener)
		}
		if base == nil {
			return context.Background()
		}
		return base(listener)
	}
	return watched
}

type httpServer struct {
	listening chan struct{}
	listener  net.Listener                 // set before listening closes
	latest    atomic.Pointer[net.Listener] // on that address, as Serve may be called again
}

// stopped goes by the listener, which Serve closes when it returns.
func (s *httpServer) stopped() bool { return isClosed(*s.latest.Load()) }

func (s *httpServer) Endpoint(ctx context.Context) (Endpoint, error) {
	select {
	case <-s.listening:
	case <-ctx.Done():
		return Endpoint{}, fmt.Errorf("the *http.Server did not begin to serve: is its port taken, does a start hook (not its constructor) call Serve, "+
			"and is its BaseContext left alone after its constructor? (%w)", ctx.Err())
	}
	tcp, ok := s.listener.Addr().(*net.TCPAddr)
	if !ok {
		return Endpoint{Stopped: s.stopped}, nil
	}
	return Endpoint{Addr: tcp.AddrPort(), Secure: servesTLS(ctx, s.listener, tcp.AddrPort()), Stopped: s.stopped}, nil
}

// servesTLS goes by the listener's type, as the server's TLSConfig is set on plain
// servers too. A listener of the app's own may hide either kind, so it is asked.
func servesTLS(ctx context.Context, listener net.Listener, addr netip.AddrPort) bool {
	switch reflect.TypeOf(listener) {
	case reflect.TypeFor[*net.TCPListener]():
		return false
	case reflect.TypeOf(tls.NewListener(nil, nil)):
		return true
	}
	return answersTLS(ctx, addr)
}

// answersTLS asks a server of this process, by beginning a handshake.
func answersTLS(ctx context.Context, addr netip.AddrPort) bool {
	if addr.Addr().Unmap().IsUnspecified() {
		addr = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), addr.Port())
	}
	dialer := tls.Dialer{
		NetDialer: &net.Dialer{Timeout: 2 * time.Second},
		Config:    &tls.Config{InsecureSkipVerify: true}, // The peer is this process, and nothing is sent.
	}
	conn, err := dialer.DialContext(ctx, "tcp", addr.String())
	if err == nil {
		_ = conn.Close()
	}
	alert, _ := errors.AsType[*net.OpError](err)
	return err == nil || alert != nil && alert.Op == "remote error" // Only a TLS server sends an alert.
}
