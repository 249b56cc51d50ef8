package gossip

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
	"github.com/rollcall/rollcall/registration"
)

const (
	// inlineBytes is how many bytes of records travel with their entry. More are fetched.
	inlineBytes = 1000
	// tombstoneLife is far longer than news stays on its way.
	tombstoneLife = 10 * time.Minute
)

// member is the latest that is known of one run of a member.
type member struct {
	wire.Entry
	instances []registration.Instance // replaced, never changed
	since     time.Time               // when it took its present state
	unheeded  int                     // rounds of housekeeping for which memberlist has lacked it
}

// whole returns the entry with its records.
func (m *member) whole() wire.Entry {
	entry := m.Entry
	if entry.State != wire.Alive {
		entry.Age = time.Since(m.since)
	}
	return entry
}

// brief returns the entry in a size that fits a packet.
func (m *member) brief() wire.Entry {
	entry := m.whole()
	if recordBytes(entry.Records) > inlineBytes {
		entry.Records, entry.Elided = nil, true
	}
	return entry
}

func (m *member) asNews() wire.Message {
	return wire.Message{Kind: wire.News, Entries: []wire.Entry{m.brief()}}
}

func (m *member) isAlive() bool { return m != nil && m.State == wire.Alive }

// fingerprint is the member's part of the digest.
func (m *member) fingerprint() uint64 {
	if !m.isAlive() {
		return 0
	}
	return xxhash.Sum64(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), m.ID.Run), m.Version))
}

func recordBytes(records [][]byte) (size int) {
	for _, record := range records {
		size += len(record)
	}
	return size
}

// table holds every member that is alive, and the tombstones of the others.
type table struct {
	self    *member
	members map[wire.ID]*member // with self
	alive   int
	digest  uint64    // the same wherever the living and their versions are
	ring    []*member // what peers returns; nil when out of date
}

func newTable(id wire.ID) table {
	self := &member{Entry: wire.Entry{ID: id, Generation: uint64(max(time.Now().UnixMicro(), 0)), Version: 1}}
	return table{self: self, members: map[wire.ID]*member{id: self}, alive: 1, digest: self.fingerprint()}
}

// peers returns the other living members in the order of the ring, from this one on.
func (t *table) peers() []*member {
	if t.ring != nil {
		return t.ring
	}
	ring := make([]*member, 0, t.alive)
	for _, m := range t.members {
		if m.isAlive() && m != t.self {
			ring = append(ring, m)
		}
	}
	slices.SortFunc(ring, func(a, b *member) int { return a.ID.Compare(b.ID) })
	at, _ := slices.BinarySearchFunc(ring, t.self.ID, func(m *member, id wire.ID) int { return m.ID.Compare(id) })
	t.ring = append(ring[at:len(ring):len(ring)], ring[:at]...)
	return t.ring
}

// store is the one place where a member's entry changes. n.mu is held, as for all below.
func (n *node) store(entry wire.Entry, instances []registration.Instance) *member {
	m := n.members[entry.ID]
	wasAlive := m.isAlive()
	n.digest ^= m.fingerprint()
	if m == nil {
		m = &member{}
		n.members[entry.ID] = m
	}
	if m.since.IsZero() || m.State != entry.State {
		m.since = time.Now().Add(-entry.Age)
	}
	if entry.Age = 0; entry.State != wire.Alive {
		entry.Records, entry.Elided, instances = nil, false, nil
	}
	before := m.instances
	m.Entry, m.instances = entry, instances
	n.digest ^= m.fingerprint()

	switch {
	case m.isAlive() && !wasAlive:
		if n.alive++; n.alive == 2 {
			n.lastHeard = n.clock.now()
		}
		n.ring, n.denial = nil, nil
	case wasAlive && !m.isAlive():
		n.alive--
		n.ring = nil
		delete(n.checks, m.ID)
	}
	if !wasAlive || !m.isAlive() {
		n.noteLost(m.ID.Addr, m.State == wire.Dead)
	}
	n.catalog.update(m, before)
	n.notify(m.ID)
	return m
}

// bury marks a member dead.
func (n *node) bury(m *member) {
	tombstone := m.Entry
	tombstone.State = wire.Dead
	n.store(tombstone, nil)
}

func (n *node) collectTombstones() {
	maps.DeleteFunc(n.members, func(id wire.ID, m *member) bool {
		expired := !m.isAlive() && m != n.self && time.Since(m.since) > tombstoneLife
		if expired {
			n.notify(id)
		}
		return expired
	})
}
