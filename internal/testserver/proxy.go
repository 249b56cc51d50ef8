package testserver

import (
	"context"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"
)

// Proxy forwards TCP connections to a server, and can fail as a network does
// while the server stays up for its other clients.
type Proxy struct {
	// Addr is the host and port to connect to instead of the server's.
	Addr string

	t       testing.TB
	targets map[string]string // by listening address
	workers sync.WaitGroup

	mu        sync.Mutex // guards the fields below
	listeners []io.Closer
	hangUp    context.CancelFunc // closes every connection; nil while cut
	flowing   chan struct{}      // closed, except during a black hole
}

// NewProxy starts a proxy to target, a host and port.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	addr := FreeAddr(t)
	return startProxy(t, addr, map[string]string{addr: target})
}

// NewNacosProxy starts a proxy to a Nacos server's HTTP port, which is in
// target, and to its gRPC port 1000 higher.
func NewNacosProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	web, err := netip.ParseAddrPort(target)
	must(t, err)
	port := reservePorts(t, 0, nacosGRPCOffset)
	return startProxy(t, address(port), map[string]string{
		address(port):                   target,
		address(port + nacosGRPCOffset): netip.AddrPortFrom(web.Addr(), web.Port()+nacosGRPCOffset).String(),
	})
}

func startProxy(t testing.TB, addr string, targets map[string]string) *Proxy {
	t.Helper()
	p := &Proxy{Addr: addr, t: t, targets: targets, flowing: make(chan struct{})}
	t.Cleanup(p.Cut)
	p.Restore()
	return p
}

// Cut closes every connection, and refuses new ones until [Proxy.Restore].
func (p *Proxy) Cut() {
	p.mu.Lock()
	if p.hangUp != nil {
		closeAll(p.listeners)
		p.hangUp()
		p.listeners, p.hangUp = nil, nil
	}
	p.mu.Unlock()
	p.workers.Wait()
}

// Blackhole keeps connections open and accepts new ones, but passes nothing on
// in either direction, not even a close. As with lost packets, what was sent
// arrives after [Proxy.Restore]; call [Proxy.Cut] first to lose it.
func (p *Proxy) Blackhole() {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.flowing:
		p.flowing = make(chan struct{})
	default:
	}
	p.listen()
}

// Restore ends a cut or a black hole.
func (p *Proxy) Restore() {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.flowing:
	default:
		close(p.flowing)
	}
	p.listen()
}

// listen opens the ports if they are cut. The caller holds mu.
func (p *Proxy) listen() {
	p.t.Helper()
	if p.hangUp != nil {
		return
	}
	ctx, hangUp := context.WithCancel(context.Background())
	p.hangUp = hangUp
	for addr, target := range p.targets {
		listener, err := net.Listen("tcp", addr)
		must(p.t, err)
		p.listeners = append(p.listeners, listener)
		p.workers.Go(func() {
			for {
				client, err := listener.Accept()
				if err != nil {
					return
				}
				p.workers.Go(func() { p.forward(ctx, client, target) })
			}
		})
	}
}

// forward joins a client to the target until either closes or ctx ends.
func (p *Proxy) forward(ctx context.Context, client net.Conn, target string) {
	defer client.Close()
	if !p.awaitFlow(ctx) {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, done := context.WithCancel(ctx)
	defer done()
	p.workers.Go(func() { p.relay(ctx, server, client); done() })
	p.workers.Go(func() { p.relay(ctx, client, server); done() })
	<-ctx.Done()
}

func (p *Proxy) relay(ctx context.Context, to io.Writer, from io.Reader) {
	buf := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buf)
		if !p.awaitFlow(ctx) {
			return
		}
		if _, err := to.Write(buf[:n]); err != nil || readErr != nil {
			return
		}
	}
}

// awaitFlow waits out a black hole, and reports whether the connection lives on.
func (p *Proxy) awaitFlow(ctx context.Context) bool {
	p.mu.Lock()
	flowing := p.flowing
	p.mu.Unlock()
	select {
	case <-flowing:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
