package rollcallgrpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/net/http2"
)

// proberIdleTime is how long a connection is kept for the next probe.
const proberIdleTime = 10 * time.Second

// probe asks the endpoint for a sign of life with an empty SETTINGS frame, which
// HTTP/2 obliges it to acknowledge, and which its application never sees. A PING
// would do the same, but gRPC servers hang up on a client that sends a few of them.
func (l *link) probe(ctx context.Context) error {
	if kept := l.takeProber(); kept != nil {
		if err := l.ask(ctx, kept); err == nil || ctx.Err() != nil {
			return err
		}
	}
	connecting, cancel := context.WithTimeout(ctx, l.endpoint.ConnectTimeout())
	defer cancel()
	raw, err := l.dial(connecting, l.endpoint.Addr())
	if err != nil {
		return err
	}
	conn, _, err := handshake(ctx, l.endpoint, raw)
	if err == nil {
		_, err = io.WriteString(conn, http2.ClientPreface)
	}
	if err == nil {
		err = l.ask(ctx, newProber(raw, conn))
	} else {
		_ = raw.Close()
	}
	if ctx.Err() == nil && l.foreign.Load() {
		return nil // To a caller without the right credentials, hanging up is an answer.
	}
	return err
}

// ask probes on one connection, and keeps that if it answers.
func (l *link) ask(ctx context.Context, p *prober) error {
	err := p.ask(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil && !l.closed {
		l.prober = p
	} else {
		p.close()
	}
	return err
}

func (l *link) takeProber() *prober {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.prober
	l.prober = nil
	return p
}

// prober is an HTTP/2 connection that carries no calls.
type prober struct {
	raw   net.Conn
	conn  net.Conn // raw, secured
	acks  chan struct{}
	ended chan struct{}
	err   error // set before ended closes
}

func newProber(raw, conn net.Conn) *prober {
	return &prober{raw: raw, conn: conn, acks: make(chan struct{}, 1)}
}

func (p *prober) ask(ctx context.Context) error {
	defer context.AfterFunc(ctx, p.close)()
	_ = p.raw.SetDeadline(time.Time{})
	err := http2.NewFramer(p.conn, nil).WriteSettings()
	if err != nil {
		return err
	}
	if p.ended == nil { // Only now, as nothing may come between the preface and the first SETTINGS.
		p.ended = make(chan struct{})
		go func() {
			defer close(p.ended)
			defer p.close()
			p.err = p.read(http2.NewFramer(p.conn, p.conn))
		}()
	}
	select {
	case <-p.acks:
		_ = p.raw.SetDeadline(time.Now().Add(proberIdleTime))
		return nil
	case <-p.ended:
		return fmt.Errorf("no HTTP/2 answer to a probe: %w", cmp.Or(ctx.Err(), p.err))
	}
}

// close skips TLS's farewell, which can block.
func (p *prober) close() { _ = p.raw.Close() }

var errGoingAway = errors.New("the server is going away")

// read runs until the connection fails, is closed, or has been idle for long.
func (p *prober) read(framer *http2.Framer) error {
	framer.SetMaxReadFrameSize(16 << 10) // the protocol's default; a peer that speaks another could name any size
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return err
		}
		switch frame := frame.(type) {
		case *http2.GoAwayFrame: // A graceful stop waits for this connection.
			return errGoingAway
		case *http2.SettingsFrame:
			if !frame.IsAck() {
				_ = framer.WriteSettingsAck() // If it fails, so will the next read.
				continue
			}
			select {
			case p.acks <- struct{}{}:
			default:
			}
		}
	}
}
