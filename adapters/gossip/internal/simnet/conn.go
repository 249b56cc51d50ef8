package simnet

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// retransmit is how often a stalled stream tries again.
const retransmit = 200 * time.Millisecond

// conn is one end of a stream. Unlike with net.Pipe, a write never waits for the reader.
type conn struct {
	host    *Host
	other   *conn
	life    context.Context
	end     context.CancelFunc
	arrived chan struct{}

	mu       sync.Mutex
	unread   bytes.Buffer
	deadline time.Time
}

func pipe(a, b *Host) (net.Conn, net.Conn) {
	newEnd := func(h *Host) *conn {
		c := &conn{host: h, arrived: make(chan struct{}, 1)}
		c.life, c.end = context.WithCancel(h.life)
		return c
	}
	near, far := newEnd(a), newEnd(b)
	near.other, far.other = far, near
	return near, far
}

func (c *conn) Read(buffer []byte) (int, error) {
	for c.life.Err() == nil {
		stalled := c.host.frozenFor() > 0 || c.host.network.cut(c.other.host.addr, c.host.addr)
		ended := c.other.life.Err() != nil
		c.mu.Lock()
		if !stalled && (ended || c.unread.Len() > 0) {
			defer c.mu.Unlock()
			return c.unread.Read(buffer)
		}
		deadline := c.deadline
		c.mu.Unlock()

		var expired, retry <-chan time.Time
		if !deadline.IsZero() {
			expired = time.After(time.Until(deadline))
		}
		ends := c.other.life.Done()
		if stalled {
			retry, ends = time.After(retransmit), nil
		}
		select {
		case <-expired:
			return 0, os.ErrDeadlineExceeded
		case <-retry:
		case <-ends:
		case <-c.arrived:
		case <-c.life.Done():
		}
	}
	return 0, net.ErrClosed
}

func (c *conn) Write(data []byte) (int, error) {
	if c.life.Err() != nil {
		return 0, io.ErrClosedPipe
	}
	c.host.sent.Add(int64(len(data)))
	c.other.mu.Lock()
	defer c.other.mu.Unlock()
	select {
	case c.other.arrived <- struct{}{}:
	default:
	}
	return c.other.unread.Write(data)
}

func (c *conn) Close() error {
	c.end()
	return nil
}

// SetReadDeadline applies to later reads only.
func (c *conn) SetReadDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = deadline
	return nil
}

func (c *conn) SetDeadline(deadline time.Time) error { return c.SetReadDeadline(deadline) }
func (c *conn) SetWriteDeadline(time.Time) error     { return nil }
func (c *conn) LocalAddr() net.Addr                  { return c.host.Addr() }
func (c *conn) RemoteAddr() net.Addr                 { return c.other.host.Addr() }
