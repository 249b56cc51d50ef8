// Package transport carries all of a member's traffic, memberlist's included, on
// one port: sealed packets over UDP, and TLS streams over TCP.
//
// It takes the place of memberlist's own encryption, which accepts replays and
// cannot cover the streams and greetings that members add.
package transport

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
	"github.com/rollcall/rollcall/internal/deadline"
)

// Sockets are a member's bound port, and its way to reach others.
type Sockets struct {
	Packets net.PacketConn
	Streams net.Listener
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

// Handler takes what is not meant for memberlist.
type Handler interface {
	// Greeted takes a message from [Transport.Greet]. It must not block.
	Greeted(wire.Message)
	// Serve answers a request from [Transport.Request]. The stream is closed afterwards.
	Serve(request wire.Message, stream net.Conn)
}

// Transport is a [memberlist.NodeAwareTransport] with room for other traffic.
type Transport struct {
	self    wire.ID
	keys    *Keyring
	sealer  *sealer
	sockets Sockets
	packets chan *memberlist.Packet
	streams chan net.Conn

	life    context.Context // ends at Shutdown, which closes every socket
	end     context.CancelFunc
	running sync.WaitGroup
}

const (
	// maxPacketBytes is above any packet that a member sends.
	maxPacketBytes = 2048
	// sendTimeout bounds the wait for room in the socket's buffer, which packets for
	// an unreachable neighbour can fill. The packet then counts as lost.
	sendTimeout = 50 * time.Millisecond
	// socketRetry is the pause after a socket fails, as when descriptors run out.
	socketRetry = 50 * time.Millisecond
)

var errOffLoopback = errors.New("a member on loopback talks only to loopback")

// New returns a transport that owns the sockets. It reads nothing until Start.
func New(self wire.ID, keys *Keyring, sockets Sockets) *Transport {
	t := &Transport{
		self: self, keys: keys, sealer: newSealer(keys, self.String()), sockets: sockets,
		packets: make(chan *memberlist.Packet), streams: make(chan net.Conn),
	}
	t.life, t.end = context.WithCancel(context.Background())
	return t
}

// Start begins to take packets and streams. It owns more, which are further
// sources of packets, such as a multicast group.
func (t *Transport) Start(handler Handler, more ...net.PacketConn) {
	t.running.Go(func() { t.accept(handler) })
	t.running.Go(func() { t.receive(t.sockets.Packets, handler) })
	for _, socket := range more {
		context.AfterFunc(t.life, func() { socket.Close() })
		t.running.Go(func() { t.receive(socket, handler) })
	}
}

// Shutdown closes every socket, and waits for the handler's calls to return.
func (t *Transport) Shutdown() error {
	t.end()
	err := errors.Join(t.sockets.Streams.Close(), t.sockets.Packets.Close())
	t.running.Wait()
	return err
}

func (t *Transport) receive(socket net.PacketConn, handler Handler) {
	buffer := make([]byte, maxPacketBytes)
	for t.life.Err() == nil {
		size, from, err := socket.ReadFrom(buffer)
		if err != nil {
			t.pause()
			continue
		}
		switch payload, named, ok := t.sealer.open(buffer[:size]); {
		case ok && named:
			select {
			case t.packets <- &memberlist.Packet{Buf: payload, From: from, Timestamp: time.Now()}:
			case <-t.life.Done():
			}
		case ok:
			if message, err := wire.Decode(payload); err == nil {
				handler.Greeted(message)
			}
		}
	}
}

func (t *Transport) pause() { deadline.Sleep(t.life, socketRetry) }

// Greet sends a packet that any member at the address can read. It may be lost.
func (t *Transport) Greet(to netip.AddrPort, message wire.Message) {
	_ = t.send(message.Encode(), to, "")
}

func (t *Transport) send(payload []byte, to netip.AddrPort, name string) error {
	if err := t.mayReach(to); err != nil {
		return err
	}
	_ = t.sockets.Packets.SetWriteDeadline(time.Now().Add(sendTimeout)) // If it is closed, the write says so.
	_, err := t.sockets.Packets.WriteTo(t.sealer.seal(payload, name), net.UDPAddrFromAddrPort(to))
	return err
}

// mayReach keeps the traffic of a member that needs no key on its own machine.
func (t *Transport) mayReach(to netip.AddrPort) error {
	if t.self.Addr.Addr().IsLoopback() && !to.Addr().IsLoopback() {
		return errOffLoopback
	}
	return nil
}

// FinalAdvertiseAddr implements [memberlist.Transport].
func (t *Transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return t.self.Addr.Addr().AsSlice(), int(t.self.Addr.Port()), nil
}

// PacketCh implements [memberlist.Transport].
func (t *Transport) PacketCh() <-chan *memberlist.Packet { return t.packets }

// WriteTo implements [memberlist.Transport]. memberlist calls WriteToAddress instead.
func (t *Transport) WriteTo([]byte, string) (time.Time, error) {
	return time.Time{}, errors.ErrUnsupported
}

// WriteToAddress implements [memberlist.NodeAwareTransport].
func (t *Transport) WriteToAddress(payload []byte, to memberlist.Address) (time.Time, error) {
	addr, err := netip.ParseAddrPort(to.Addr)
	if err == nil {
		err = t.send(payload, addr, to.Name)
	}
	return time.Now(), err
}
