package gossip

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
)

const (
	tickInterval = 50 * time.Millisecond
	// maxTickGap is the most that counts of the time between two ticks.
	maxTickGap = 3 * tickInterval
	// witnesses is how many members are asked about a suspect at each tick.
	witnesses = 3
	// isolatedAfter is how long a member hears from nobody before it doubts itself.
	isolatedAfter = 5 * time.Second
)

// awakeClock stands still while this process does, so that its own pause (a busy
// machine, a stopped container) is not taken for the silence of others.
type awakeClock struct {
	lastTick time.Time
	counted  time.Duration
}

func (c *awakeClock) now() time.Duration {
	return c.counted + min(time.Since(c.lastTick), maxTickGap)
}

func (c *awakeClock) tick() { c.counted, c.lastTick = c.now(), time.Now() }

// cause is why a member is suspected, from the weakest evidence to the strongest.
type cause uint8

const (
	silent   cause = iota // it has stopped answering
	reported              // another member has just found it dead
	gone                  // its machine has closed or refused the link
)

// patience is how long the suspect has to answer. Silence gets longer than a pause of 500 ms.
func (c cause) patience() time.Duration {
	if c == silent {
		return 700 * time.Millisecond
	}
	return 250 * time.Millisecond
}

// check is a suspicion. Any sign of the suspect ends it.
type check struct {
	cause cause
	// counting is false while only silence speaks against the suspect and no witness
	// has answered: the fault may then be on this side.
	counting bool
	deadline time.Duration
}

func (c *check) countFrom(now time.Duration) {
	if deadline := now + c.cause.patience(); !c.counting || deadline < c.deadline {
		c.counting, c.deadline = true, deadline
	}
}

// detector is the state of failure detection. Its times are readings of clock.
type detector struct {
	clock      awakeClock
	neighbours map[wire.ID]*neighbour
	checks     map[wire.ID]*check
	lastHeard  time.Duration // of anyone
}

func newDetector() detector {
	return detector{clock: awakeClock{lastTick: time.Now()}, neighbours: map[wire.ID]*neighbour{}, checks: map[wire.ID]*check{}}
}

func (n *node) watchMembers(ctx context.Context) {
	for n.sleep(ctx, tickInterval) {
		n.mu.Lock()
		n.wake()
		n.clock.tick()
		if n.self.isAlive() {
			n.runChecks()
			n.watchNeighbours()
			if n.alive > 1 && n.clock.now()-n.lastHeard > isolatedAfter {
				n.isolate("no member answers, though UDP and TCP must both be open between members")
			}
		}
		n.mu.Unlock()
	}
}

// suspect starts or hastens a check. n.mu is held, as for all below.
func (n *node) suspect(id wire.ID, why cause) {
	if id == n.id || !n.members[id].isAlive() {
		return
	}
	c := n.checks[id]
	if c == nil {
		c = &check{}
		n.checks[id] = c
		n.send(id, wire.Message{Kind: wire.Ping})
	}
	if c.cause = max(c.cause, why); c.cause != silent {
		c.countFrom(n.clock.now())
	}
}

// acquit takes a sign that a member lives.
func (n *node) acquit(id wire.ID) {
	if n.checks[id] == nil {
		return
	}
	delete(n.checks, id)
	if watched := n.neighbours[id]; watched != nil {
		watched.beats.Excuse(n.clock.now())
	}
}

func (n *node) witnessed(id wire.ID) {
	if c := n.checks[id]; c != nil {
		c.countFrom(n.clock.now())
	}
}

func (n *node) runChecks() {
	now := n.clock.now()
	for id, c := range n.checks {
		if n.alive == 2 { // There is no witness to wait for.
			c.countFrom(now)
		}
		if c.counting && now >= c.deadline {
			n.convict(n.members[id], c.cause)
			continue
		}
		n.send(id, wire.Message{Kind: wire.Ping})
		if c.cause == reported { // Its reporter has asked witnesses.
			continue
		}
		peers := n.peers()
		first := rand.IntN(len(peers))
		for i := range min(witnesses, len(peers)) {
			if witness := peers[(first+i)%len(peers)].ID; witness != id {
				n.send(witness, wire.Message{Kind: wire.Ask, About: id})
			}
		}
	}
}

func (n *node) convict(m *member, why cause) {
	n.bury(m)
	n.spread(m)
	if why != reported {
		n.log.Debug("found a gossip member dead", "member", m.ID.String())
		n.tellAll(m)
	}
}

// wake drops what a member knew before a pause so long that the others may have
// collected tombstones meanwhile. Passed on, it would bring back the departed.
func (n *node) wake() {
	if time.Since(n.clock.lastTick) > tombstoneLife/2 {
		n.clock.tick()
		n.isolate("this process was paused for minutes")
	}
}

// isolate gives up on all members at once. That is an outage rather than their
// removal, so it breaks the watches, and callers keep their lists for a while.
func (n *node) isolate(reason string) {
	if n.alive == 1 {
		return
	}
	n.log.Warn("cut off from the gossip cluster", "reason", reason)
	n.catalog.breakWatches()
	n.news.Reset()
	for _, peer := range n.peers() {
		n.bury(peer)
	}
}
