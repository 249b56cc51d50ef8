package loadbalancer

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/rollcall/rollcall/registration"
)

// Endpoint.load packs three counts, so that each step of a call is one atomic add.
const (
	countBits = 21
	countMask = 1<<countBits - 1

	oneWaiting = 1                    // calls that have no answer yet
	oneOpen    = 1 << countBits       // calls that are not done
	oneAnswer  = 1 << (2 * countBits) // answers ever, wrapping around
)

// Endpoint is one instance as one protocol calls it. It lasts as long as the
// instance is up at the same address, whatever else changes in the list.
type Endpoint struct {
	load     atomic.Int64
	latency  latency
	weight   atomic.Uint64 // the record's, as float bits
	state    atomic.Uint32
	untimed  atomic.Int32  // how many of the waiting calls are
	parked   atomic.Int32  // about how many of the others have waited for long
	failures atomic.Uint32 // in a row
	failRate atomic.Uint32 // of recent calls, out of fullRate
	suspect  atomic.Bool   // a probe is overdue, or the answers have halted
	watched  atomic.Bool   // the watchdog has it
	retired  atomic.Bool

	peer     *peer
	addr     string
	secure   bool
	hash     uint64        // of the ID
	joined   time.Duration // negative if it was there from the start
	instance atomic.Pointer[registration.Instance]
	place    atomic.Pointer[place]
	trialAt  atomic.Int64     // when it may next be tried, unless healthy
	failedAt atomic.Int64     // when a call last failed
	favoured atomic.Uint32    // its place among the peer's favourites, or 0
	answered [2]atomic.Uint32 // the count of answers at the last two idle checks
	link     atomic.Pointer[Link]

	probing atomic.Pointer[probe] // the one under way
	stall   stall

	linkMu sync.Mutex // orders writers of link

	mu       sync.Mutex
	ejection *ejection // nil until the first
	reads    *flight   // a list of the waiting calls that may be raced
}

func newEndpoint(p *peer, instance *registration.Instance, cold bool) *Endpoint {
	e := &Endpoint{
		peer:   p,
		addr:   instance.AddrOf(p.binding.protocol.Port),
		secure: p.policy.isSecure(instance),
		hash:   xxhash.Sum64String(instance.ID),
		joined: -1,
	}
	if cold {
		e.joined = p.balancer.now()
	}
	e.setRecord(instance)
	return e
}

func (e *Endpoint) record() *registration.Instance { return e.instance.Load() }

func (e *Endpoint) setRecord(instance *registration.Instance) {
	e.instance.Store(instance)
	e.weight.Store(math.Float64bits(instance.Weight.Value()))
	e.place.Store(placeOf(instance.Metadata))
}

// stillAt reports whether a new record of the instance is reached in the same way.
func (e *Endpoint) stillAt(instance *registration.Instance) bool {
	return e.addr == instance.AddrOf(e.peer.binding.protocol.Port) && e.secure == e.peer.policy.isSecure(instance)
}

// Instance returns the instance's latest record. Its maps are shared, and must not be modified.
func (e *Endpoint) Instance() registration.Instance { return *e.record() }

// Service returns the service ID by which the endpoint is called.
func (e *Endpoint) Service() string { return e.peer.service }

// Addr returns the host and port for the endpoint's protocol.
func (e *Endpoint) Addr() string { return e.addr }

// Secure reports whether calls to the endpoint use TLS.
func (e *Endpoint) Secure() bool { return e.secure }

// InFlight returns the number of calls that are not done, open streams included.
func (e *Endpoint) InFlight() int { return int(e.load.Load() >> countBits & countMask) }

func (e *Endpoint) waiting() int { return int(e.load.Load() & countMask) }

// backlog is the waiting calls that are owed a prompt answer.
func (e *Endpoint) backlog() int { return max(0, e.waiting()-int(e.untimed.Load()+e.parked.Load())) }

// answers returns the count of answers in the top bits, so that differences wrap as it does.
func (e *Endpoint) answers() uint32 {
	return uint32(e.load.Load()>>(2*countBits)) << (2*countBits - 32)
}

// Latency returns the typical time to an answer, or 0 before the first. Times under 1 ms count as 1 ms.
func (e *Endpoint) Latency() time.Duration {
	typical, _ := e.latency.typical()
	return time.Duration(typical)
}

// ConnectTimeout returns the peer's bound on making one connection.
func (e *Endpoint) ConnectTimeout() time.Duration { return e.peer.policy.connectTimeout }

// Authority returns what a request should name as its host, by the peer's [Settings.Host].
func (e *Endpoint) Authority() string {
	if e.peer.policy.serviceHost {
		return e.peer.service
	}
	return e.addr
}

// TLSConfig returns the peer's TLS settings with the name to verify. It reads
// their files, so call it for each new connection.
func (e *Endpoint) TLSConfig() (*tls.Config, error) {
	settings, err := e.peer.policy.tls.Load()
	if err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	settings.ServerName = cmp.Or(settings.ServerName, e.record().Host)
	return settings, nil
}

// dialFunc has the form of [net.Dialer.DialContext].
type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// Link returns the protocol's link to the endpoint, opened on first use, or nil
// if the protocol has none. Use it only during an attempt or a probe.
func (e *Endpoint) Link() Link {
	if link := e.link.Load(); link != nil {
		return *link
	}
	open := e.peer.binding.protocol.Open
	if open == nil {
		return nil
	}
	e.linkMu.Lock()
	defer e.linkMu.Unlock()
	if e.link.Load() == nil {
		link := open(e)
		e.link.Store(&link)
	}
	return *e.link.Load()
}

func (e *Endpoint) retire() {
	e.retired.Store(true)
	e.releaseIfRetired()
}

// releaseIfRetired closes the link of an unlisted endpoint after its last call or probe.
// A call that picked it just too late opens another link, and closes that.
func (e *Endpoint) releaseIfRetired() {
	if !e.retired.Load() {
		return
	}
	e.linkMu.Lock()
	link := e.link.Swap(nil)
	if link != nil && (e.InFlight() > 0 || e.probing.Load() != nil) {
		e.link.Store(link)
		link = nil
	}
	e.linkMu.Unlock()
	if link != nil {
		(*link).Close()
	}
}
