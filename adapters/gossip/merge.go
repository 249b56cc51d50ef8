package gossip

import (
	"bytes"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry/record"
)

const (
	// maxMembers bounds the living, and with maxTombstones keeps the whole state under memberlist's 20 MiB.
	maxMembers    = 4000
	maxTombstones = 10_000
	// freshFor is how long a tombstone is worth gossiping.
	freshFor = 10 * time.Second
)

// merge takes in a message's entries. The outcome does not depend on their order,
// or on how often each arrives. n.mu is held, as for all below.
func (n *node) merge(message wire.Message) {
	if !n.self.isAlive() {
		return
	}
	for _, entry := range message.Entries {
		switch held := n.members[entry.ID]; {
		case held == n.self:
			n.denyDeath(entry)
		case held != nil && held.State == wire.Left:
		case entry.State == wire.Alive:
			n.mergeAlive(entry, held, message)
		default:
			n.mergeTombstone(entry, held, message.Kind)
		}
	}
}

// supersedes reports whether a living member's entry is to replace what is held.
// A higher version alone does not raise the dead: it may have been on its way.
func (n *node) supersedes(entry wire.Entry, held *member) bool {
	switch {
	case held.isAlive():
		return entry.Version > held.Version
	case n.alive >= maxMembers:
		return false
	}
	return held == nil || held.State == wire.Dead && entry.Incarnation > held.Incarnation
}

func (n *node) mergeAlive(entry wire.Entry, held *member, source wire.Message) {
	switch {
	case !n.supersedes(entry, held):
		if source.Kind == wire.Sync {
			n.accuseIfDead(entry.ID)
		}
	case entry.Elided:
		n.startFetch(entry, source.From)
	default:
		if held != nil && entry.Incarnation > held.Incarnation {
			n.acquit(entry.ID)
		}
		var instances []registration.Instance
		entry.Records, instances = readRecords(entry.Records)
		n.passOn(n.store(entry, instances), source.Kind)
	}
}

// readRecords copies the records out of their message. One that cannot be read
// hides only itself, and is passed on for the sake of later releases.
func readRecords(records [][]byte) (copies [][]byte, instances []registration.Instance) {
	for _, data := range records {
		copies = append(copies, bytes.Clone(data))
		if instance, err := record.Decode(data); err == nil && instance.ID != "" && registration.ValidateService(instance.Service) == nil {
			instances = append(instances, instance)
		}
	}
	return copies, instances
}

func (n *node) mergeTombstone(entry wire.Entry, held *member, source wire.Kind) {
	switch {
	case held == nil && (entry.Age >= tombstoneLife || len(n.members)-n.alive >= maxTombstones):
	case held.isAlive() && entry.State == wire.Dead:
		// Nobody is buried on another's word. After a partition, each side holds the other dead.
		if entry.Incarnation < held.Incarnation {
			return
		}
		n.send(entry.ID, wire.Message{Kind: wire.Accuse, Entries: []wire.Entry{entry}})
		if source == wire.News && entry.Age < freshFor {
			n.suspect(entry.ID, reported)
		} else {
			n.suspect(entry.ID, silent)
		}
	case held == nil || entry.State == wire.Left || entry.Incarnation > held.Incarnation:
		if m := n.store(entry, nil); entry.Age < freshFor {
			n.passOn(m, source)
		}
	}
}

// passOn gossips what was new here, unless it is the state that a newcomer is given.
func (n *node) passOn(m *member, source wire.Kind) {
	if n.joined || source != wire.Sync {
		n.spread(m)
	}
}

// accuseIfDead lets a member that seems to live know that it is held dead.
func (n *node) accuseIfDead(id wire.ID) {
	if m := n.members[id]; m != nil && m.State == wire.Dead {
		n.send(id, wire.Message{Kind: wire.Accuse, Entries: []wire.Entry{m.brief()}})
	}
}

func (n *node) denyDeath(claim wire.Entry) {
	if claim.State == wire.Dead && claim.Incarnation >= n.self.Incarnation {
		entry := n.self.Entry
		entry.Incarnation = claim.Incarnation + 1
		n.publish(entry, n.self.instances)
	}
}

// takeLastPlace makes a newcomer the youngest, even if its clock is behind the others'.
// The dead count too: one may be its own past, and return.
func (n *node) takeLastPlace() {
	entry := n.self.Entry
	for _, m := range n.members {
		if m != n.self {
			entry.Generation = max(entry.Generation, m.Generation+1)
		}
	}
	if entry.Generation != n.self.Generation {
		n.publish(entry, n.self.instances)
	}
}

// publish gives this member's entry a new version, and gossips it.
func (n *node) publish(entry wire.Entry, instances []registration.Instance) {
	entry.Version++
	n.spread(n.store(entry, instances))
}

// spread queues a member's entry for gossip, in place of any older one.
func (n *node) spread(m *member) {
	message := m.asNews()
	message.From = n.id
	n.news.QueueBroadcast(broadcast{m.ID.String(), message.Encode()})
	n.news.Prune(maxMembers)
}

type broadcast struct {
	member string
	data   []byte
}

func (b broadcast) Name() string    { return b.member }
func (b broadcast) Message() []byte { return b.data }
func (b broadcast) Finished()       {}
func (b broadcast) Invalidates(other memberlist.Broadcast) bool {
	older, ok := other.(broadcast)
	return ok && older.member == b.member
}
