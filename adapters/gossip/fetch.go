package gossip

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
)

// fetchPatience is how long a source has before the next is asked as well.
const fetchPatience = 300 * time.Millisecond

// fetch is the wish for an entry that was too large to send along. There is one
// for each member at most, so a burst of changes makes few requests.
type fetch struct {
	wanted  wire.Entry
	sources []wire.ID // the first few to speak of that version
}

// startFetch asks for an entry of which source has told. n.mu is held.
func (n *node) startFetch(entry wire.Entry, source wire.ID) {
	const maxSources = 3
	f := n.fetches[entry.ID]
	if f == nil {
		f = &fetch{}
		n.fetches[entry.ID] = f
		n.spawn(func() { n.runFetch(f, entry.ID) })
	}
	if entry.Version > f.wanted.Version {
		f.wanted, f.sources = entry, nil
	}
	if entry.Version == f.wanted.Version && len(f.sources) < maxSources && !slices.Contains(f.sources, source) {
		f.sources = append(f.sources, source)
	}
}

// runFetch asks each source once. If all fail, the digests differ, and the repair starts it again.
func (n *node) runFetch(f *fetch, id wire.ID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for len(f.sources) > 0 && n.supersedes(f.wanted, n.members[id]) {
		sources := f.sources
		if !slices.Contains(sources, id) {
			sources = append(sources, id)
		}
		f.sources = nil
		n.mu.Unlock()
		reply := n.askInTurn(sources, id)
		n.mu.Lock()
		reply.Entries = slices.DeleteFunc(reply.Entries, func(e wire.Entry) bool { return e.Elided })
		n.merge(reply)
	}
	delete(n.fetches, id)
	n.openIfWhole()
}

// askInTurn returns the first reply, and does not let a slow source hold it up.
func (n *node) askInTurn(sources []wire.ID, about wire.ID) wire.Message {
	ctx, cancel := context.WithCancel(n.life)
	defer cancel()
	replies := make(chan wire.Message, len(sources))
	for i, source := range sources {
		n.running.Go(func() {
			var reply wire.Message
			if n.sleep(ctx, time.Duration(i)*fetchPatience) {
				reply, _ = n.transport.Exchange(ctx, source, wire.Message{Kind: wire.Fetch, About: about})
			}
			replies <- reply
		})
	}
	for range sources {
		if reply := <-replies; len(reply.Entries) > 0 {
			return reply
		}
	}
	return wire.Message{}
}
