package gossip

import (
	"io"
	"net"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/rollcall/rollcall/adapters/gossip/internal/transport"
	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
)

// handler is the node as memberlist and the transport call it.
type handler struct{ *node }

// NotifyMsg takes a packet from another member.
func (h handler) NotifyMsg(data []byte) {
	message, err := wire.Decode(data)
	if err != nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.wake()
	h.lastHeard = h.clock.now()
	h.acquit(message.From)

	switch message.Kind {
	case wire.Ping:
		h.send(message.From, wire.Message{Kind: wire.Pong, About: message.About, Digest: h.digest})
		h.accuseIfDead(message.From)
	case wire.Pong:
		if message.About.IsZero() {
			h.heartbeat(message.From, message.Digest)
		} else {
			h.send(message.About, wire.Message{Kind: wire.Vouch, About: message.From})
		}
	case wire.Ask:
		h.send(message.From, wire.Message{Kind: wire.Asked, About: message.About})
		h.send(message.About, wire.Message{Kind: wire.Ping, About: message.From})
	case wire.Asked:
		h.witnessed(message.About)
	case wire.Vouch:
		h.acquit(message.About)
	case wire.Accuse:
		h.merge(message)
		h.send(message.From, h.self.asNews())
	case wire.News:
		h.merge(message)
	}
}

// GetBroadcasts fills a packet of memberlist's with news.
func (h handler) GetBroadcasts(overhead, limit int) [][]byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.wake()
	return h.news.GetBroadcasts(overhead, limit)
}

// LocalState is this side of an exchange of whole states.
func (h handler) LocalState(bool) []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.wake()
	message := wire.Message{Kind: wire.Sync, From: h.id, Flag: h.ready.isSet(), Entries: make([]wire.Entry, 0, len(h.members))}
	for _, m := range h.members {
		message.Entries = append(message.Entries, m.brief())
	}
	return message.Encode()
}

// MergeRemoteState takes the other side's whole state.
func (h handler) MergeRemoteState(data []byte, _ bool) {
	message, err := wire.Decode(data)
	if err != nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.wake()
	h.merge(message)
	// One that started alone is a newcomer to the first cluster that it meets. Two such are equals.
	isNewcomer := !h.joined || !h.exchanged && h.alive > 2
	h.exchanged = true
	if message.Flag && isNewcomer {
		h.takeLastPlace()
		h.settle()
	}
}

// NodeMeta is empty: entries hold what members publish.
func (handler) NodeMeta(int) []byte { return nil }

// NotifyUpdate has nothing to do, as there is no meta to change.
func (handler) NotifyUpdate(*memberlist.Node) {}

// NotifyJoin notes that memberlist gossips to a member.
func (h handler) NotifyJoin(node *memberlist.Node) {
	if id, err := wire.ParseID(node.Name); err == nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.inMemberlist[id] = true
	}
}

// NotifyLeave takes memberlist's verdict, which covers members that no neighbour is left to watch.
func (h handler) NotifyLeave(node *memberlist.Node) {
	if id, err := wire.ParseID(node.Name); err == nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.inMemberlist, id)
		h.suspect(id, silent)
	}
}

// Greeted takes a greeting from a member that may be of another part of the cluster.
func (h handler) Greeted(message wire.Message) {
	if message.Kind == wire.Hello {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.greeted(message)
	}
}

// Serve answers a request on a stream. A reply that fails is the asker's to repeat.
func (h handler) Serve(request wire.Message, stream net.Conn) {
	if request.Kind == wire.Link {
		_ = stream.SetDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, stream)
		return
	}
	reply := wire.Message{Kind: wire.News, From: h.id}
	h.mu.Lock()
	h.wake()
	if request.Kind == wire.Mark {
		reply.Flag = h.mark(instanceKey{request.Service, request.Instance}, request.Flag)
	}
	if m := h.members[request.About]; m != nil {
		reply.Entries = []wire.Entry{m.whole()}
	}
	h.mu.Unlock()
	_ = transport.Write(stream, reply)
}
