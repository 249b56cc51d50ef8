package loadbalancer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rollcall/rollcall/registration"
)

// Limits on the services that one binding follows. A gateway may be handed any
// host name, and each costs the registry a watch.
const (
	maxPeers      = 4096
	maxEmptyPeers = 64
)

// Protocol is what the balancer must know of a way to call instances.
type Protocol struct {
	// Name stands for the protocol in logs, events and views, such as "grpc".
	Name string
	// Port names the port to call. An instance without it is called on its main port.
	Port string
	// Open, if set, makes the value of [Endpoint.Link]. It must not block.
	Open func(*Endpoint) Link
	// Probe, if set, asks the instance for any sign of life, and waits for one until
	// ctx ends. An error says that there was none. Without it no freeze is detected.
	Probe func(context.Context, *Endpoint) error

	needsHTTP bool
}

// Link is a protocol's connections to one endpoint. Its methods must not block.
type Link interface {
	// Reset says that the endpoint is frozen, unreachable or leaving. The link
	// should drop idle connections, and fail attempts that still wait for one as [Unreachable],
	// with [ErrDialGivenUp].
	Reset()
	// Close frees the link, once its endpoint is unlisted and has no call in flight.
	Close()
}

// Binding balances the calls of one [Protocol]. It judges instances by those calls alone.
type Binding struct {
	balancer *Balancer
	protocol Protocol

	mu     sync.Mutex                       // orders writers of peers
	peers  atomic.Pointer[map[string]*peer] // copied on write
	newest atomic.Pointer[peer]             // spares a binding with one service the map
}

// Bind returns a binding for a protocol. It lasts as long as the balancer, so make it once.
func (b *Balancer) Bind(protocol Protocol) *Binding {
	binding := &Binding{balancer: b, protocol: protocol}
	binding.peers.Store(&map[string]*peer{})
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bindings = append(b.bindings, binding)
	return binding
}

// peer returns the service's peer, and begins to follow it if need be.
func (b *Binding) peer(service string) (*peer, error) {
	p := b.newest.Load()
	if p == nil || p.service != service {
		if p = (*b.peers.Load())[service]; p == nil {
			return b.follow(service)
		}
	}
	if !p.called.Load() {
		p.called.Store(true)
	}
	return p, nil
}

func (b *Binding) follow(service string) (*peer, error) {
	if err := registration.ValidateService(service); err != nil {
		return nil, fmt.Errorf("%w can be called by that name: %w", ErrNoInstances, err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if p := (*b.peers.Load())[service]; p != nil {
		return p, nil
	}
	peers := maps.Clone(*b.peers.Load())
	b.newest.Store(nil)
	makeRoom(peers)
	defer b.peers.Store(&peers)
	if len(peers) >= maxPeers && b.balancer.policies[service] == nil {
		return nil, fmt.Errorf("%w: cannot look up %s, as the limit is %d", ErrTooManyServices, service, maxPeers)
	}
	p := newPeer(b, strings.Clone(service))
	if !b.balancer.spawn(p.run) {
		p.stop()
		return nil, ErrClosed
	}
	peers[p.service] = p
	b.newest.Store(p)
	return p, nil
}

// makeRoom drops the peers that are least worth a watch: the oldest of those
// without instances, and at the limit the one that has gone uncalled for longest.
func makeRoom(peers map[string]*peer) {
	var empty []*peer
	var idlest *peer
	for _, p := range peers {
		switch v := p.view.Load(); {
		case p.policy.configured || v == nil:
		case v.snapshot.Len() == 0:
			empty = append(empty, p)
		case p.idleChecks.Load() > 0 && (idlest == nil || p.idleChecks.Load() > idlest.idleChecks.Load()):
			idlest = p
		}
	}
	slices.SortFunc(empty, func(a, b *peer) int { return cmp.Compare(a.born, b.born) })
	full := len(peers) >= maxPeers
	surplus := empty[:max(0, len(empty)-maxEmptyPeers+1)]
	switch {
	case full && len(surplus) == 0 && len(empty) > 0:
		surplus = empty[:1]
	case full && len(surplus) == 0 && idlest != nil:
		surplus = []*peer{idlest}
	}
	for _, p := range surplus {
		p.stop()
		delete(peers, p.service)
	}
}

func (b *Binding) forget(p *peer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.newest.CompareAndSwap(p, nil)
	switch peers := *b.peers.Load(); {
	case b.balancer.life.Err() != nil:
		b.peers.Store(&map[string]*peer{})
	case peers[p.service] == p:
		rest := maps.Clone(peers)
		delete(rest, p.service)
		b.peers.Store(&rest)
	}
}
