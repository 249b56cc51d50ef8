package gossip

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
	"github.com/rollcall/rollcall/registration"
)

// EventKind says what happened to a member.
type EventKind uint8

// The kinds of event.
const (
	Join   EventKind = iota + 1 // it is new to the view
	Change                      // its instances or its generation have changed
	Dead                        // it crashed, froze or was cut off
	Alive                       // it was dead, and is back
	Leave                       // it stopped in good order
)

// String returns join, change, dead, alive or leave.
func (k EventKind) String() string {
	if k < Join || k > Leave {
		return fmt.Sprintf("EventKind(%d)", uint8(k))
	}
	return [...]string{"join", "change", "dead", "alive", "leave"}[k-Join]
}

// Event is a change of the view.
type Event struct {
	// Kind says what happened.
	Kind EventKind
	// Member is the caller's own copy. For Dead and Leave, it is as it was last reported.
	Member Member
}

// Events sends a Join for each member of the current view, oldest first, and then
// every change. It waits as [Cluster.View] does. A slow reader holds up nobody: of
// each member it gets the net change since it last heard. The channel closes when
// ctx ends or the registry is closed.
func (c *Cluster) Events(ctx context.Context) (<-chan Event, error) {
	n := c.node
	s := &subscriber{queued: map[wire.ID]bool{}, told: map[wire.ID]Event{}, wake: make(chan struct{}, 1)}
	events := make(chan Event)
	err := n.when(ctx, n.ready, func() error {
		for _, m := range n.oldestFirst() {
			s.add(m.ID)
		}
		n.subscribers[s] = struct{}{}
		n.spawn(func() { n.deliver(ctx, s, events) })
		return nil
	})
	if err != nil {
		return nil, err
	}
	return events, nil
}

// subscriber is one reader of events. Its size is bounded by the table's. n.mu guards it.
type subscriber struct {
	queue  []wire.ID // members that may have changed
	queued map[wire.ID]bool
	told   map[wire.ID]Event // the last event about each member that may have another
	wake   chan struct{}
}

// notify tells the readers that a member has changed or is being forgotten. n.mu is held.
func (n *node) notify(id wire.ID) {
	for s := range n.subscribers {
		if _, told := s.told[id]; told || n.members[id].isAlive() {
			s.add(id)
		} else if s.queued[id] { // It came and went unseen.
			delete(s.queued, id)
			s.queue = slices.DeleteFunc(s.queue, func(queued wire.ID) bool { return queued == id })
		}
	}
}

func (s *subscriber) add(id wire.ID) {
	if !s.queued[id] {
		s.queue, s.queued[id] = append(s.queue, id), true
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// next returns the next event, if there is one.
func (s *subscriber) next(members map[wire.ID]*member) (Event, bool) {
	for len(s.queue) > 0 {
		id := s.queue[0]
		s.queue = s.queue[1:]
		delete(s.queued, id)
		m := members[id]
		event := eventSince(s.told[id], m)
		if m == nil || m.State == wire.Left {
			delete(s.told, id)
		} else if event.Kind != 0 {
			s.told[id] = event
		}
		if event.Kind != 0 {
			return event, true
		}
	}
	return Event{}, false
}

// eventSince returns what leads from the last event, which may be zero, to a
// member's present state. It is zero if the reader is up to date.
func eventSince(last Event, m *member) Event {
	switch {
	case m.isAlive() && last.Kind == 0:
		return Event{Join, m.public()}
	case m.isAlive() && last.Kind == Dead:
		return Event{Alive, m.public()}
	case m.isAlive():
		if m.Generation != last.Member.Generation || !slices.EqualFunc(m.instances, last.Member.Instances, registration.Instance.Equal) {
			return Event{Change, m.public()}
		}
	case last.Kind == 0:
	case m != nil && m.State == wire.Left:
		return Event{Leave, last.Member}
	case last.Kind != Dead:
		return Event{Dead, last.Member}
	}
	return Event{}
}

func (n *node) deliver(ctx context.Context, s *subscriber, events chan<- Event) {
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.subscribers, s)
		close(events)
	}()
	for {
		n.mu.Lock()
		event, ok := s.next(n.members)
		n.mu.Unlock()
		to, wake := events, s.wake
		if ok {
			wake = nil
		} else {
			to = nil
		}
		select {
		case to <- Event{event.Kind, event.Member.clone()}:
		case <-wake:
		case <-ctx.Done():
			return
		case <-n.life.Done():
			return
		}
	}
}
