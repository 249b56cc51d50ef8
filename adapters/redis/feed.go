package redis

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollcall/rollcall/registry/connection"
)

// feedSilence is how long the feed, which is pinged at each probe, may say nothing.
const feedSilence = 6 * time.Second

// news is one thing for a watch to act on.
type news struct {
	change  *change
	reload  bool
	reached int64 // a version that the watch should have by now
}

// change is the message that announce, in lua/common.lua, publishes.
type change struct {
	Epoch    string `json:"epoch"`
	Now      int64  `json:"now"`
	Version  int64  `json:"version"`
	ID       string `json:"id"`
	Record   string `json:"record"`
	Override string `json:"override"`
	Expired  bool   `json:"expired"`
}

// feed shares one subscribing socket among all watches. It opens with the first.
type feed struct {
	conn         *conn
	subscription *goredis.PubSub

	sending sync.Mutex // keeps commands in the order of the changes to topics
	reading bool       // guarded by sending

	mu     sync.Mutex
	topics map[string]*topic // by service
}

// topic has two inboxes while one watch of a service ends and the next begins.
type topic struct {
	confirmed chan struct{}
	confirm   func()
	inboxes   map[*connection.Inbox[news]]struct{}
}

func newFeed(c *conn) *feed {
	return &feed{conn: c, subscription: c.client.Subscribe(c.session.Context()), topics: map[string]*topic{}}
}

// join starts to fill the inbox, and returns a channel that closes once the server
// has confirmed that. The caller must leave, also after an error.
func (f *feed) join(service string, inbox *connection.Inbox[news]) (<-chan struct{}, error) {
	f.sending.Lock()
	defer f.sending.Unlock()
	f.mu.Lock()
	t, subscribed := f.topics[service]
	if !subscribed {
		t = &topic{confirmed: make(chan struct{}), inboxes: map[*connection.Inbox[news]]struct{}{}}
		t.confirm = sync.OnceFunc(func() { close(t.confirmed) })
		f.topics[service] = t
	}
	t.inboxes[inbox] = struct{}{}
	f.mu.Unlock()
	if subscribed {
		return t.confirmed, nil
	}
	session := f.conn.session
	if err := f.subscription.Subscribe(session.Context(), f.conn.keys.channels+service); err != nil {
		return nil, f.fail(err)
	}
	if !f.reading {
		f.reading = true
		session.Go(func() { _ = f.fail(f.read()) })
	}
	return t.confirmed, nil
}

func (f *feed) leave(service string, inbox *connection.Inbox[news]) {
	f.sending.Lock()
	defer f.sending.Unlock()
	f.mu.Lock()
	delete(f.topics[service].inboxes, inbox)
	unused := len(f.topics[service].inboxes) == 0
	if unused {
		delete(f.topics, service)
	}
	f.mu.Unlock()
	if life := f.conn.session.Context(); unused && life.Err() == nil {
		_ = f.fail(f.subscription.Unsubscribe(life, f.conn.keys.channels+service))
	}
}

// fail ends the session at any error, before go-redis can reconnect in silence.
func (f *feed) fail(err error) error {
	if err = f.conn.explain(err); err != nil {
		f.conn.session.End(err)
	}
	return err
}

func (f *feed) ping(ctx context.Context) error {
	f.sending.Lock()
	defer f.sending.Unlock()
	if !f.reading {
		return nil
	}
	return f.fail(f.subscription.Ping(ctx))
}

func (f *feed) read() error {
	for {
		received, err := f.subscription.ReceiveTimeout(f.conn.session.Context(), feedSilence)
		if err != nil {
			return err
		}
		switch received := received.(type) {
		case *goredis.Subscription:
			f.mu.Lock()
			if t := f.topics[f.serviceOf(received.Channel)]; t != nil && received.Kind == "subscribe" {
				t.confirm()
			}
			f.mu.Unlock()
		case *goredis.Message:
			announced := new(change)
			err := json.Unmarshal([]byte(received.Payload), announced)
			f.deliver(f.serviceOf(received.Channel), news{change: announced, reload: err != nil})
		}
	}
}

func (f *feed) serviceOf(channel string) string {
	return strings.TrimPrefix(channel, f.conn.keys.channels)
}

func (f *feed) deliver(service string, item news) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if t := f.topics[service]; t != nil {
		for inbox := range t.inboxes {
			inbox.Add(item)
		}
	}
}

func (f *feed) services() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Keys(f.topics))
}
