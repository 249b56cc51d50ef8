package autoregister

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
)

// Listener returns the [Server] for a server of any protocol, under the given port
// name, and the listener for it to accept from. It counts as listening from its first
// Accept, and is then asked whether it serves TLS. It counts as stopped once it is closed.
func Listener(portName string, listener net.Listener) (net.Listener, Server) {
	watched := &watchedListener{Listener: listener, portName: portName, accepting: make(chan struct{})}
	return watched, watched
}

type watchedListener struct {
	net.Listener
	portName  string
	first     sync.Once
	accepting chan struct{}
	closed    atomic.Bool
}

func (l *watchedListener) Close() error {
	l.closed.Store(true)
	return l.Listener.Close()
}

func (l *watchedListener) Accept() (net.Conn, error) {
	l.first.Do(func() { close(l.accepting) })
	return l.Listener.Accept()
}

func (l *watchedListener) Endpoint(ctx context.Context) (Endpoint, error) {
	tcp, ok := l.Addr().(*net.TCPAddr)
	if !ok {
		return Endpoint{}, fmt.Errorf("%w: the %s listener is not TCP", ErrNoServer, l.portName)
	}
	select {
	case <-l.accepting:
		return Endpoint{PortName: l.portName, Addr: tcp.AddrPort(), Secure: answersTLS(ctx, tcp.AddrPort()), Stopped: l.closed.Load}, nil
	case <-ctx.Done():
		return Endpoint{}, fmt.Errorf("the %s server did not begin to serve: does it accept from the listener that Rollcall returned? (%w)",
			l.portName, ctx.Err())
	}
}
