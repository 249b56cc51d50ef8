package transport

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
)

// After the TLS handshake the listener sends a Hello, and the dialler its request.
// A request of the kind Sync hands the rest of the stream to memberlist.
const (
	// StreamTimeout bounds the opening of a stream, and each exchange on one.
	StreamTimeout = 5 * time.Second
	// maxOpening bounds the streams that have yet to prove a key. More wait in the kernel.
	maxOpening = 256
	// maxFrameBytes is above the largest entry.
	maxFrameBytes = 2 << 20
)

// ErrReplaced means that another run of a member has taken its address.
var ErrReplaced = errors.New("another member answers at its address")

// Write sends one message on a stream.
func Write(stream io.Writer, message wire.Message) error {
	data := message.Encode()
	_, err := stream.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
	return err
}

// Read receives one message from a stream.
func Read(stream io.Reader) (wire.Message, error) {
	var size uint32
	if err := binary.Read(stream, binary.BigEndian, &size); err != nil {
		return wire.Message{}, err
	}
	if size > maxFrameBytes {
		return wire.Message{}, fmt.Errorf("%w: %d bytes, and the limit is %d", wire.ErrMalformed, size, maxFrameBytes)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(stream, data); err != nil {
		return wire.Message{}, err
	}
	return wire.Decode(data)
}

// stream closes at once. TLS's own Close first writes, which a silent peer can hold up.
type stream struct {
	*tls.Conn
	release func() bool
}

func (s stream) Close() error {
	s.release()
	return s.NetConn().Close()
}

// closedWith returns the connection as a stream that is closed when ctx ends.
func closedWith(ctx context.Context, conn *tls.Conn) stream {
	_ = conn.SetDeadline(time.Now().Add(StreamTimeout)) // If it is closed, the handshake says so.
	return stream{conn, context.AfterFunc(ctx, func() { conn.NetConn().Close() })}
}

func (t *Transport) accept(handler Handler) {
	opening := make(chan struct{}, maxOpening)
	for t.life.Err() == nil {
		conn, err := t.sockets.Streams.Accept()
		if err != nil {
			t.pause()
			continue
		}
		opening <- struct{}{}
		t.running.Go(func() {
			s := closedWith(t.life, tls.Server(conn, t.keys.tlsConfig()))
			request, err := t.welcome(s)
			<-opening
			if err == nil && request.Kind == wire.Sync {
				select {
				case t.streams <- s:
					return
				case <-t.life.Done():
				}
			} else if err == nil {
				handler.Serve(request, s)
			}
			s.Close()
		})
	}
}

func (t *Transport) welcome(s stream) (wire.Message, error) {
	if err := Write(s, wire.Message{Kind: wire.Hello, From: t.self}); err != nil {
		return wire.Message{}, err
	}
	return Read(s)
}

// dial opens a stream, which is closed when ctx ends, and learns who is at its other end.
func (t *Transport) dial(ctx context.Context, to netip.AddrPort, timeout time.Duration) (net.Conn, wire.ID, error) {
	if err := t.mayReach(to); err != nil {
		return nil, wire.ID{}, err
	}
	connecting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := t.sockets.Dial(connecting, "tcp", to.String())
	if err != nil {
		return nil, wire.ID{}, err
	}
	s := closedWith(ctx, tls.Client(conn, t.keys.tlsConfig()))
	defer context.AfterFunc(connecting, func() { conn.Close() })()
	hello, err := Read(s)
	if err != nil {
		s.Close()
		// In TLS 1.3 a client's handshake is over before the server judges its key.
		var alert *net.OpError
		if s.ConnectionState().HandshakeComplete && errors.As(err, &alert) && alert.Op == "remote error" {
			err = ErrWrongKey
		}
		return nil, wire.ID{}, err
	}
	return s, hello.From, nil
}

// Identify returns the member that listens at an address.
func (t *Transport) Identify(ctx context.Context, addr netip.AddrPort) (wire.ID, error) {
	s, id, err := t.dial(ctx, addr, StreamTimeout)
	if err == nil {
		s.Close()
	}
	return id, err
}

// Request sends a request to a member's [Handler], and returns the stream for the
// rest. That has a deadline, and is closed when ctx ends.
func (t *Transport) Request(ctx context.Context, to wire.ID, request wire.Message) (net.Conn, error) {
	s, id, err := t.dial(ctx, to.Addr, StreamTimeout)
	if err != nil {
		return nil, err
	}
	if id != to {
		s.Close()
		return nil, ErrReplaced
	}
	return t.ask(s, request)
}

func (t *Transport) ask(s net.Conn, request wire.Message) (net.Conn, error) {
	request.From = t.self
	if err := Write(s, request); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Exchange sends a request and returns the reply.
func (t *Transport) Exchange(ctx context.Context, to wire.ID, request wire.Message) (wire.Message, error) {
	s, err := t.Request(ctx, to, request)
	if err != nil {
		return wire.Message{}, err
	}
	defer s.Close()
	return Read(s)
}

// StreamCh implements [memberlist.Transport].
func (t *Transport) StreamCh() <-chan net.Conn { return t.streams }

// DialTimeout implements [memberlist.Transport].
func (t *Transport) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	addr, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	s, _, err := t.dial(t.life, addr, timeout)
	if err != nil {
		return nil, err
	}
	return t.ask(s, wire.Message{Kind: wire.Sync})
}

// DialAddressTimeout implements [memberlist.NodeAwareTransport].
func (t *Transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	return t.DialTimeout(to.Addr, timeout)
}
