package gossip

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
)

const (
	greetInterval = 500 * time.Millisecond
	// greeters is about how many members greet in one round, or answer one multicast
	// greeting, so that neither grows with the cluster.
	greeters = 6
	// A round greets this many seeds, recently lost members, and lost members of any age.
	seedsPerRound, lostPerRound = 16, 4
	// maxLost bounds the addresses of lost members. They are kept without a time limit.
	maxLost, recentlyLost = 1024, 16
	maxJoins              = 4 // under way at once
	// unheededRounds is how long memberlist may lack a living member before it is introduced again.
	unheededRounds = 6
)

// finder is the state of finding the cluster, and of finding it again.
type finder struct {
	seeds        []netip.AddrPort
	lost         []netip.AddrPort // the latest last
	joining      map[netip.AddrPort]bool
	inMemberlist map[wire.ID]bool
	joined       bool  // has the state of a member that had joined, or has found none
	exchanged    bool  // has had the state of any other member
	denial       error // why the seeds that answered would not have this member
}

// noteLost remembers or forgets an address at which to look for a lost member.
// n.mu is held, as for all below but keepHouse.
func (n *node) noteLost(addr netip.AddrPort, lost bool) {
	if n.lost = slices.DeleteFunc(n.lost, func(a netip.AddrPort) bool { return a == addr }); lost {
		n.lost = append(n.lost[max(len(n.lost)+1-maxLost, 0):], addr)
	}
}

func (n *node) keepHouse(ctx context.Context) {
	logged := 1
	for ok := true; ok; ok = n.sleep(ctx, greetInterval) {
		n.mu.Lock()
		if n.self.isAlive() {
			n.collectTombstones()
			n.reintroduce()
			n.greet()
			if n.alive != logged {
				n.log.Info("the gossip cluster has changed", "members", n.alive, "before", logged)
				logged = n.alive
			}
		}
		n.mu.Unlock()
	}
}

func (n *node) isMyTurn() bool { return rand.IntN(max(n.alive, 1)) < greeters }

// greet calls out wherever a part of the cluster might be that is not in view.
func (n *node) greet() {
	if !n.isMyTurn() {
		return
	}
	if n.plan.group.IsValid() {
		n.transport.Greet(n.plan.group, wire.Message{Kind: wire.Hello, From: n.id, Flag: true})
	}
	inView := map[netip.AddrPort]bool{n.id.Addr: true}
	for _, peer := range n.peers() {
		inView[peer.ID.Addr] = true
	}
	greetSome := func(count int, addrs []netip.AddrPort) {
		for _, at := range rand.Perm(len(addrs)) {
			if addr := addrs[at]; count > 0 && !inView[addr] {
				n.transport.Greet(addr, wire.Message{Kind: wire.Hello, From: n.id})
				inView[addr] = true
				count--
			}
		}
	}
	greetSome(seedsPerRound, n.seeds)
	greetSome(lostPerRound, n.lost[max(len(n.lost)-recentlyLost, 0):])
	greetSome(lostPerRound, n.lost)
}

// greeted joins the sender of a greeting, if it is not in view. Flag marks one that all have heard.
func (n *node) greeted(hello wire.Message) {
	if m := n.members[hello.From]; (m == nil || m.State == wire.Dead) && (!hello.Flag || n.isMyTurn()) {
		n.startJoin(hello.From.Addr)
	}
}

// reintroduce makes memberlist gossip again to a living member that it has dropped or missed.
func (n *node) reintroduce() {
	var overdue []netip.AddrPort
	for _, peer := range n.peers() {
		if n.inMemberlist[peer.ID] {
			peer.unheeded = 0
		} else if peer.unheeded++; peer.unheeded%unheededRounds == 0 {
			overdue = append(overdue, peer.ID.Addr)
		}
	}
	if len(overdue) > 0 { // One exchange may bring them all.
		n.startJoin(overdue[rand.IntN(len(overdue))])
	}
}

// startJoin exchanges whole states with whoever is at an address. It may do nothing,
// or fail: whatever called for it will do so again.
func (n *node) startJoin(addr netip.AddrPort) {
	if n.joining[addr] || len(n.joining) >= maxJoins || !n.self.isAlive() {
		return
	}
	n.joining[addr] = true
	n.spawn(func() {
		_, _ = n.list.Join([]string{addr.String()})
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.joining, addr)
	})
}

// settle ends the search for a cluster to join.
func (n *node) settle() {
	n.joined = true
	n.tried.set()
	n.openIfWhole()
}

// openIfWhole lets answers out once no large entry is still on its way.
func (n *node) openIfWhole() {
	if n.joined && len(n.fetches) == 0 {
		n.ready.set()
	}
}
