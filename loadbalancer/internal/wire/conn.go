// Package wire proves, where that can be done, that a request on a broken
// connection never reached the application at the other end.
//
// A peer's FIN acknowledges all that had reached it when it closed. So after a
// FIN, what is still unacknowledged came too late to be read. A reset proves
// nothing: it may follow a request that was read and carried out.
package wire

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Conn is a connection that keeps the evidence.
type Conn struct {
	net.Conn
	busy    sync.RWMutex // read-locked during I/O, so that Close can take stock without any
	written atomic.Int64
	// aborted records a reset. The kernel reports one only once, and from then on the socket looks as after a FIN.
	aborted atomic.Bool
	closing atomic.Bool

	closeOnce sync.Once
	received  atomic.Pointer[int64] // the most that the peer can have read; nil until Close
}

// Written returns how many bytes have been written.
func (c *Conn) Written() int64 { return c.written.Load() }

// Read implements [net.Conn].
func (c *Conn) Read(p []byte) (int, error) {
	c.busy.RLock()
	defer c.busy.RUnlock()
	n, err := c.Conn.Read(p)
	return n, c.note(err)
}

// Write implements [net.Conn].
func (c *Conn) Write(p []byte) (int, error) {
	c.busy.RLock()
	defer c.busy.RUnlock()
	n, err := c.Conn.Write(p)
	c.written.Add(int64(n))
	return n, c.note(err)
}

func (c *Conn) note(err error) error {
	switch {
	case err == nil || errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE): // which is a reset after a FIN
	case errors.Is(err, os.ErrDeadlineExceeded):
		if c.closing.Load() {
			return net.ErrClosed
		}
	default:
		c.aborted.Store(true)
	}
	return err
}

// CloseWrite ends the sending side, as a proxy does for an upgraded connection.
func (c *Conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Close implements [net.Conn].
func (c *Conn) Close() error {
	err := net.ErrClosed
	c.closeOnce.Do(func() {
		c.closing.Store(true)
		tcp, isTCP := c.Conn.(*net.TCPConn)
		if isTCP {
			_ = tcp.SetDeadline(time.Unix(1, 0)) // ends all I/O, and leaves the socket to be asked
		} else {
			err = c.Conn.Close()
		}
		c.busy.Lock()
		defer c.busy.Unlock()
		received := c.written.Load()
		if isTCP {
			if !c.aborted.Load() {
				received -= unacknowledgedAtEnd(tcp)
			}
			err = tcp.Close()
		}
		c.received.Store(&received)
	})
	return err
}

// NeverReceived reports whether the connection is closed, and the peer provably
// read nothing from the given position on.
func (c *Conn) NeverReceived(from int64) bool {
	received := c.received.Load()
	return received != nil && *received <= from
}
