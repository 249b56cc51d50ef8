package nacos

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/rollcall/rollcall/registry"
)

const unsubscribeTimeout = 2 * time.Second

// topic is a session's one subscription to a service, which its feeds share.
type topic struct {
	turn  sync.Mutex         // orders the requests to subscribe and to unsubscribe
	users int                // feeds, until they are fully closed; guarded by session.mu
	feeds map[*feed]struct{} // guarded by session.mu
}

// feed is a service's list, again after each change. A slow reader skips to the latest.
type feed struct {
	session *session
	service service
	topic   *topic
	lists   chan hostList
}

func (s *session) subscribe(ctx context.Context, to service) (*feed, error) {
	s.mu.Lock()
	t := s.topics[to]
	if t == nil {
		t = &topic{feeds: map[*feed]struct{}{}}
		s.topics[to] = t
	}
	f := &feed{s, to, t, make(chan hostList, 1)}
	t.users++
	t.feeds[f] = struct{}{}
	s.mu.Unlock()

	t.turn.Lock()
	answer, err := s.change(ctx, "SubscribeServiceRequest", request{service: to, Subscribe: new(true)})
	t.turn.Unlock()
	var hosts hostList
	if err == nil {
		hosts, err = answer.hosts()
	}
	if err != nil {
		f.leave(false)
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A push that overtook the answer is either newer, or will be followed by one that is.
	if len(f.lists) == 0 {
		f.lists <- hosts
	}
	return f, nil
}

func (s *session) deliver(info *serviceInfo) {
	group, name := registry.SplitGroup(info.Name)
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.topics[service{s.dialer.options.Namespace, cmp.Or(info.Group, group), name}]
	if t == nil {
		return
	}
	for f := range t.feeds {
		select {
		case <-f.lists:
		default:
		}
		f.lists <- info.Hosts
	}
}

// next waits for a list. Its error is the session's or the context's.
func (f *feed) next(ctx context.Context) (hostList, error) {
	select {
	case hosts := <-f.lists:
		return hosts, nil
	case <-f.session.life.Done():
		return nil, context.Cause(f.session.life)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f *feed) close() { f.leave(true) }

func (f *feed) leave(subscribed bool) {
	s, t := f.session, f.topic
	t.turn.Lock()
	defer t.turn.Unlock()
	s.mu.Lock()
	delete(t.feeds, f)
	last := len(t.feeds) == 0
	s.mu.Unlock()

	if last && subscribed {
		ctx, cancel := context.WithTimeout(s.life, unsubscribeTimeout)
		defer cancel()
		// If the server refuses, it goes on pushing lists that nobody reads.
		_, _ = s.change(ctx, "SubscribeServiceRequest", request{service: f.service, Subscribe: new(false)})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.users--; t.users == 0 {
		delete(s.topics, f.service)
	}
}
