package rollcalltest

import (
	"context"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"
)

// network holds servers by address. It is filled before the first call.
type network map[string]*server

// server is an HTTP server that is its own listener, for connections in memory.
type server struct {
	http    *http.Server
	conns   chan net.Conn
	life    context.Context
	end     context.CancelFunc
	serving sync.WaitGroup
}

func (n network) serve(addr string, handler http.Handler) {
	s := &server{http: &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}, conns: make(chan net.Conn)}
	s.life, s.end = context.WithCancel(context.Background())
	s.serving.Go(func() { _ = s.http.Serve(s) }) // It ends only by Close.
	n[addr] = s
}

func (n network) dial(ctx context.Context, _, addr string) (net.Conn, error) {
	if s := n[addr]; s != nil {
		client, peer := net.Pipe()
		select {
		case s.conns <- peer:
			return client, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-s.life.Done():
		}
	}
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
}

func (n network) close() {
	for _, s := range n {
		_ = s.http.Close() // Its error would be this listener's, which has none.
		s.serving.Wait()
	}
}

func (s *server) Accept() (net.Conn, error) {
	select {
	case conn := <-s.conns:
		return conn, nil
	case <-s.life.Done():
		return nil, net.ErrClosed
	}
}

func (s *server) Close() error {
	s.end()
	return nil
}

func (s *server) Addr() net.Addr { return &net.TCPAddr{} }
