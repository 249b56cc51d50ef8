package rollcallgrpc

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/resolver"

	"github.com/rollcall/rollcall/loadbalancer"
)

// connection is one channel's connection to one endpoint. It never reconnects: the
// next call makes another, so that grpc-go's backoff does not hold up an instance
// that the load balancer has found well again.
type connection struct {
	channel *channel
	link    *link
	sub     balancer.SubConn
	timeout *time.Timer

	state atomic.Pointer[connectionState] // nil while connecting; written under the channel's lock
	wire  atomic.Pointer[loadbalancer.WireConn]
}

type connectionState struct {
	err         error // nil while it takes calls
	unreachable bool  // it failed while connecting
}

// open begins to connect. The channel's lock is held.
func (c *connection) open() (err error) {
	e := c.link.endpoint
	options := balancer.NewSubConnOptions{StateListener: c.stateChanged}
	if c.channel.ownCredentials {
		c.link.foreign.Store(true)
	} else {
		options.CredsBundle = endpointCredentials{c} //nolint:staticcheck // Nothing else sets credentials, and with them :scheme, for one address.
	}
	//nolint:staticcheck // Only passing several addresses is deprecated.
	if c.sub, err = c.channel.cc.NewSubConn([]resolver.Address{{Addr: e.Addr(), ServerName: e.Authority()}}, options); err != nil {
		return err
	}
	c.timeout = time.AfterFunc(e.ConnectTimeout(), func() {
		c.dropIf(connecting, fmt.Errorf("no connection within %v", e.ConnectTimeout()))
	})
	c.link.add(c)
	c.sub.Connect()
	return nil
}

func (c *connection) stateChanged(news balancer.SubConnState) {
	switch news.ConnectivityState {
	case connectivity.Ready:
		c.channel.mu.Lock()
		defer c.channel.mu.Unlock()
		c.timeout.Stop()
		if c.state.CompareAndSwap(nil, &connectionState{}) {
			c.channel.wakeCalls()
		}
	case connectivity.TransientFailure:
		c.drop(news.ConnectionError)
	case connectivity.Idle, connectivity.Shutdown:
		c.drop(errUnprocessed)
	case connectivity.Connecting:
	}
}

func connecting(state *connectionState) bool { return state == nil }
func connected(state *connectionState) bool  { return state != nil }

func (c *connection) drop(cause error) {
	c.dropIf(func(*connectionState) bool { return true }, cause)
}

// dropIf gives the connection no more calls, and fails those that wait for it.
// Those that it carries go on to their end.
func (c *connection) dropIf(applies func(*connectionState) bool, cause error) {
	ch := c.channel
	ch.mu.Lock()
	defer ch.mu.Unlock()
	state := c.state.Load()
	if ch.connections[c.link] != c || !applies(state) {
		return
	}
	c.state.Store(&connectionState{err: cause, unreachable: connecting(state) && !errors.Is(cause, errUnprocessed)})
	delete(ch.connections, c.link)
	c.forget()
	ch.wakeCalls()
	go c.sub.Shutdown() // It gives a frozen peer some seconds to take its farewell.
}

func (c *connection) forget() {
	c.timeout.Stop()
	c.link.remove(c)
}

func (c *connection) neverOpened() bool { return c.state.Load().unreachable }

// written returns the position in the byte stream before which no later call begins.
func (c *connection) written() int64 {
	if wire := c.wire.Load(); wire != nil {
		return wire.Written()
	}
	return 0
}

// neverDelivered reports whether the peer had provably closed before that position.
func (c *connection) neverDelivered(from int64) bool {
	wire := c.wire.Load()
	return wire != nil && wire.NeverReceived(from)
}
