package rollcallgrpc

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rollcall/rollcall/loadbalancer"
)

// link is the connections of all channels to one endpoint, and the one for probes.
type link struct {
	endpoint *loadbalancer.Endpoint
	dial     dialFunc
	foreign  atomic.Bool // a channel connects with credentials that a probe does not have

	mu          sync.Mutex // taken after a channel's
	connections map[*connection]struct{}
	prober      *prober // between probes
	closed      bool
}

func newLink(e *loadbalancer.Endpoint, dial dialFunc) *link {
	return &link{endpoint: e, dial: dial, connections: map[*connection]struct{}{}}
}

func (l *link) add(c *connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.connections[c] = struct{}{}
}

func (l *link) remove(c *connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.connections, c)
}

func (l *link) all() []*connection {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.connections))
}

// Reset implements [loadbalancer.Link]. Calls that wait for a connection to a frozen
// endpoint move on, writes too. Without a sibling they do better to wait.
func (l *link) Reset() {
	giveUp := l.endpoint.State() == loadbalancer.Frozen && l.endpoint.HasHealthySibling()
	for _, c := range l.all() {
		if giveUp {
			c.dropIf(connecting, loadbalancer.ErrDialGivenUp)
		}
		c.dropIf(connected, errUnprocessed)
	}
}

// Close implements [loadbalancer.Link].
func (l *link) Close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	for _, c := range l.all() {
		c.drop(loadbalancer.ErrDialGivenUp)
	}
	if p := l.takeProber(); p != nil {
		p.close()
	}
}
