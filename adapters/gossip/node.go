package gossip

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/rollcall/rollcall/adapters/gossip/internal/transport"
	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
)

const (
	gossipInterval = 100 * time.Millisecond
	// retransmitMult times log10 of the cluster's size is how often a member passes news on.
	retransmitMult = 6
	// packetBytes fits the MTU of common tunnels and overlay networks.
	packetBytes = 1350
	// leaveTimeout bounds the wait for memberlist to gossip a departure.
	leaveTimeout = 500 * time.Millisecond
)

// node is this process's member of the cluster.
//
// memberlist gives it probes, gossip and the exchange of whole states. Who is in the
// view is decided here, in the table of members: memberlist's verdicts are suspicions.
type node struct {
	id        wire.ID
	plan      plan
	log       *slog.Logger
	sleep     func(context.Context, time.Duration) bool
	keys      *transport.Keyring
	transport *transport.Transport
	list      *memberlist.Memberlist
	news      *memberlist.TransmitLimitedQueue // at most one message about each member

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
	tried   latch // the seeds have had their first chance to answer
	ready   latch // the state is whole, as far as this member can tell

	mu sync.Mutex // guards all below; never held over a wait, or a call that takes memberlist's lock
	table
	detector
	finder
	own         ownInstances
	catalog     catalog
	fetches     map[wire.ID]*fetch
	subscribers map[*subscriber]struct{}
}

// latch is a condition that comes true once.
type latch struct {
	context.Context
	set context.CancelFunc
}

func newLatch() latch {
	ctx, cancel := context.WithCancel(context.Background())
	return latch{ctx, cancel}
}

func (l latch) isSet() bool { return l.Err() != nil }

// startNode starts a member, which owns the place's sockets and the plan's seed registry.
func startNode(p plan, at place, log *slog.Logger) (*node, error) {
	secrets, readErr := readKeys(p.key)
	keys, err := transport.NewKeyring(p.cluster, secrets...)
	if err := errors.Join(readErr, err); err != nil {
		at.close()
		return nil, err
	}
	n := &node{
		id: wire.ID{Addr: at.addr, Run: rand.Uint64()}, plan: p, log: log, sleep: at.sleep, keys: keys,
		tried: newLatch(), ready: newLatch(),
		detector: newDetector(), finder: finder{joining: map[netip.AddrPort]bool{}, inMemberlist: map[wire.ID]bool{}},
		own: newOwnInstances(), catalog: newCatalog(),
		fetches: map[wire.ID]*fetch{}, subscribers: map[*subscriber]struct{}{},
	}
	n.table = newTable(n.id)
	n.life, n.end = context.WithCancel(context.Background())
	n.transport = transport.New(n.id, keys, at.sockets)
	n.news = &memberlist.TransmitLimitedQueue{RetransmitMult: retransmitMult, NumNodes: func() int { return n.alive }}

	// memberlist may call back as soon as it exists, but has no cause to before the transport starts.
	if n.list, err = memberlist.Create(n.memberlistConfig()); err != nil {
		at.close()
		return nil, err
	}
	n.mu.Lock()
	n.spread(n.self) // The seed would tell of it too, but may die first.
	n.mu.Unlock()
	n.transport.Start(handler{n}, at.groups...)
	n.running.Go(func() { n.watchMembers(n.life) })
	n.running.Go(func() { n.followSeeds(n.life) })
	n.running.Go(func() { n.keepHouse(n.life) })
	if p.key.IsSet() {
		n.running.Go(func() { n.followKeys(n.life, secrets) })
	}
	if p.seedRegistry != nil && !p.seedRegistry.ReadOnly() && !p.guest {
		n.running.Go(func() { n.offerAsSeed(n.life) })
	}
	return n, nil
}

func (n *node) memberlistConfig() *memberlist.Config {
	config := memberlist.DefaultLANConfig()
	config.Name = n.id.String()
	config.Transport = n.transport
	config.Delegate, config.Events = handler{n}, handler{n}
	config.LogOutput = io.Discard // It logs a line for each lost packet.
	config.TCPTimeout = transport.StreamTimeout
	config.UDPBufferSize = packetBytes - transport.Overhead
	config.EnableCompression = false
	config.GossipInterval = gossipInterval
	config.GossipToTheDeadTime = 5 * time.Second // Greetings find the lost, at less cost to the living.
	config.PushPullInterval = 0                  // Its cost grows with the cluster. Digests tell when it is needed.
	return config
}

// spawn runs a task that stop waits for, unless the member is stopping. n.mu is held.
func (n *node) spawn(task func()) {
	if n.life.Err() == nil {
		n.running.Go(task)
	}
}

// send sends one packet, which may be lost.
func (n *node) send(to wire.ID, message wire.Message) {
	message.From = n.id
	target := memberlist.Node{Name: to.String(), Addr: to.Addr.Addr().AsSlice(), Port: to.Addr.Port()}
	_ = n.list.SendBestEffort(&target, message.Encode())
}

// tellAll sends a member's entry straight to everyone, ahead of gossip. n.mu is held.
func (n *node) tellAll(m *member) {
	message := m.asNews()
	for _, peer := range n.peers() {
		n.send(peer.ID, message)
	}
}

// leave tells the cluster that this member is going for good.
func (n *node) leave() {
	n.mu.Lock()
	farewell := n.self.Entry
	farewell.State = wire.Left
	n.store(farewell, nil)
	n.spread(n.self)
	n.tellAll(n.self)
	n.mu.Unlock()
	_ = n.list.Leave(leaveTimeout) // Those who miss it find the member dead.
}

// stop ends the member without a word.
func (n *node) stop() error {
	n.mu.Lock()
	n.end()
	n.mu.Unlock()
	err := n.list.Shutdown()
	n.running.Wait()
	n.plan.closeSeedRegistry()
	return err
}
