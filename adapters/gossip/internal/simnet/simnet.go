// Package simnet is a network in memory, with faults on demand. All its waits are
// on channels and timers, so it runs on the clock of testing/synctest.
package simnet

import (
	"context"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
)

// Faults are what happens to traffic. The zero value is a perfect network.
type Faults struct {
	// Cut says whether nothing gets from one address to another. Streams stall meanwhile.
	Cut func(from, to netip.Addr) bool
	// Loss is the share of packets that vanish.
	Loss float64
	// Jitter is the longest delay of a packet. Packets overtake each other within it.
	Jitter time.Duration
	// Tap sees every packet that is sent.
	Tap func(to netip.AddrPort, packet []byte)
}

// Network connects hosts. The zero value is ready to use.
type Network struct {
	hosts  sync.Map // netip.AddrPort to *Host
	faults atomic.Pointer[Faults]
}

// Set replaces the network's faults.
func (n *Network) Set(faults Faults) { n.faults.Store(&faults) }

func (n *Network) current() Faults {
	if faults := n.faults.Load(); faults != nil {
		return *faults
	}
	return Faults{}
}

func (n *Network) cut(from, to netip.AddrPort) bool {
	cut := n.current().Cut
	return cut != nil && cut(from.Addr(), to.Addr())
}

func (n *Network) host(addr netip.AddrPort) *Host {
	found, _ := n.hosts.Load(addr)
	if host, ok := found.(*Host); ok && host.life.Err() == nil {
		return host
	}
	return nil
}

// Inject delivers a packet, whatever the faults.
func (n *Network) Inject(to netip.AddrPort, packet []byte) {
	if host := n.host(to); host != nil {
		select {
		case host.packets <- packet:
		default: // Its buffer is full.
		}
	}
}

// Host is one process with one port. It is both that port's [net.PacketConn] and its [net.Listener].
type Host struct {
	network *Network
	addr    netip.AddrPort
	packets chan []byte
	streams chan net.Conn
	life    context.Context
	kill    context.CancelFunc
	thawsAt atomic.Int64
	sent    atomic.Int64
}

// Listen starts a host, in place of any earlier one at the address.
func (n *Network) Listen(addr netip.AddrPort) *Host {
	h := &Host{network: n, addr: addr, packets: make(chan []byte, 1024), streams: make(chan net.Conn, 1024)}
	h.life, h.kill = context.WithCancel(context.Background())
	n.hosts.Store(addr, h)
	return h
}

// Close ends the host as a kill would: its streams close, and new ones are refused.
func (h *Host) Close() error {
	h.kill()
	return nil
}

// Freeze stops the host's traffic and tickers for a time. What it is sent waits for it.
func (h *Host) Freeze(d time.Duration) { h.thawsAt.Store(time.Now().Add(d).UnixNano()) }

func (h *Host) frozenFor() time.Duration { return time.Until(time.Unix(0, h.thawsAt.Load())) }

// Sleep waits for d, and for the end of any freeze. It reports whether ctx is still live.
func (h *Host) Sleep(ctx context.Context, d time.Duration) bool {
	for d = max(d, h.frozenFor()); d > 0 && ctx.Err() == nil; d = h.frozenFor() {
		deadline.Sleep(ctx, d)
	}
	return ctx.Err() == nil
}

// Sent returns how many bytes the host has sent, in packets and streams.
func (h *Host) Sent() int64 { return h.sent.Load() }

// WriteTo implements [net.PacketConn].
func (h *Host) WriteTo(packet []byte, addr net.Addr) (int, error) {
	if h.life.Err() != nil {
		return 0, net.ErrClosed
	}
	udp, _ := addr.(*net.UDPAddr)
	to, faults := udp.AddrPort(), h.network.current()
	h.sent.Add(int64(len(packet)))
	if faults.Tap != nil {
		faults.Tap(to, packet)
	}
	switch {
	case h.frozenFor() > 0 || h.network.cut(h.addr, to) || rand.Float64() < faults.Loss:
	case faults.Jitter > 0:
		time.AfterFunc(rand.N(faults.Jitter), func() { h.network.Inject(to, packet) })
	default:
		h.network.Inject(to, packet)
	}
	return len(packet), nil
}

// ReadFrom implements [net.PacketConn]. It does not tell the sender.
func (h *Host) ReadFrom(buffer []byte) (int, net.Addr, error) {
	select {
	case packet := <-h.packets:
		if h.Sleep(h.life, 0) {
			return copy(buffer, packet), &net.UDPAddr{}, nil
		}
	case <-h.life.Done():
	}
	return 0, nil, net.ErrClosed
}

// Accept implements [net.Listener].
func (h *Host) Accept() (net.Conn, error) {
	select {
	case conn := <-h.streams:
		return conn, nil
	case <-h.life.Done():
		return nil, net.ErrClosed
	}
}

// Dial opens a stream to another host.
func (h *Host) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	to := netip.MustParseAddrPort(address)
	for h.network.cut(h.addr, to) || h.network.cut(to, h.addr) {
		if !h.Sleep(ctx, time.Second) { // as TCP repeats its SYN
			return nil, ctx.Err()
		}
	}
	if h.life.Err() != nil {
		return nil, net.ErrClosed
	}
	if other := h.network.host(to); other != nil {
		near, far := pipe(h, other)
		select {
		case other.streams <- far:
			return near, nil
		default:
		}
	}
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
}

// Addr implements [net.Listener].
func (h *Host) Addr() net.Addr { return net.TCPAddrFromAddrPort(h.addr) }

// LocalAddr implements [net.PacketConn].
func (h *Host) LocalAddr() net.Addr { return h.Addr() }

// SetDeadline does nothing.
func (h *Host) SetDeadline(time.Time) error { return nil }

// SetReadDeadline does nothing.
func (h *Host) SetReadDeadline(time.Time) error { return nil }

// SetWriteDeadline does nothing: a write never waits.
func (h *Host) SetWriteDeadline(time.Time) error { return nil }
