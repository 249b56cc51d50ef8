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
	"sync"
	"sync/atomic"
	"syscall"
)

// Conn is a connection that keeps the evidence.
type Conn struct {
	net.Conn
	written atomic.Int64 // never less than what the kernel has taken
	// aborted records a reset. The kernel reports one only once, and from then on the socket looks as after a FIN.
	aborted atomic.Bool
	busy    sync.RWMutex // read-locked during I/O, so that a verdict can wait for its errors

	closeOnce sync.Once
	atFIN     atomic.Int64 // what the peer had acknowledged, or -1 if it sent no FIN
	closed    atomic.Bool
}

// Written returns the position in the stream at which the next write begins.
func (c *Conn) Written() int64 { return c.written.Load() }

// Read implements [net.Conn].
func (c *Conn) Read(p []byte) (int, error) {
	c.busy.RLock()
	defer c.busy.RUnlock()
	n, err := c.Conn.Read(p)
	c.note(err)
	return n, err
}

// Write implements [net.Conn].
func (c *Conn) Write(p []byte) (int, error) {
	c.busy.RLock()
	defer c.busy.RUnlock()
	c.written.Add(int64(len(p)))
	n, err := c.Conn.Write(p)
	if n < len(p) {
		c.written.Add(int64(n - len(p)))
	}
	c.note(err)
	return n, err
}

func (c *Conn) note(err error) {
	// A reset that follows a FIN shows as a broken pipe.
	if err != nil && err != io.EOF && !errors.Is(err, net.ErrClosed) && !errors.Is(err, syscall.EPIPE) {
		c.aborted.Store(true)
	}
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
		c.atFIN.Store(-1)
		if late, ended := unacknowledgedAtEnd(c.Conn); ended {
			c.atFIN.Store(c.written.Load() - late)
		}
		err = c.Conn.Close()
		c.closed.Store(true)
	})
	return err
}

// NeverReceived reports whether the connection is closed, and the peer provably
// read nothing from the given position on.
func (c *Conn) NeverReceived(from int64) bool {
	if !c.closed.Load() {
		return false
	}
	c.busy.Lock()
	defer c.busy.Unlock()
	atFIN := c.atFIN.Load()
	return c.written.Load() <= from || atFIN >= 0 && atFIN <= from && !c.aborted.Load()
}
