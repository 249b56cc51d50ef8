package registry

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rollcall/rollcall/registration"
)

// lingerTime is how long a service stays watched after a call of Instances, so
// that a caller who asks again and again costs the registry one watch.
const lingerTime = time.Minute

// hub shares one feed for each service among all who watch it, and ends the feed when unused.
type hub struct {
	// start begins to follow a service until ctx ends. It calls feed.publish with
	// each snapshot and feed.finish at the end, from a goroutine of its own.
	start func(ctx context.Context, service string, f *feed) error

	mu    sync.Mutex // also guards every feed
	feeds map[string]*feed
}

type feed struct {
	hub         *hub
	service     string
	stop        context.CancelFunc
	latest      *Snapshot
	subscribers map[chan Snapshot]func() bool // to what cancels its wait for the context
	linger      *time.Timer                   // keeps the feed open after a call of Instances
}

func newHub(start func(context.Context, string, *feed) error) *hub {
	return &hub{start: start, feeds: map[string]*feed{}}
}

// Watch implements [Discovery].
func (h *hub) Watch(ctx context.Context, service string) (<-chan Snapshot, error) {
	return h.subscribe(ctx, service, false)
}

// Instances implements [Discovery].
func (h *hub) Instances(ctx context.Context, service string) ([]registration.Instance, error) {
	once, cancel := context.WithCancel(ctx)
	defer cancel()
	updates, err := h.subscribe(once, service, true)
	if err != nil {
		return nil, err
	}
	switch snapshot, open := <-updates; {
	case snapshot.listed:
		return snapshot.Instances(), nil
	case open:
		return nil, snapshot.Err
	case ctx.Err() != nil:
		return nil, fmt.Errorf("cannot list %s: the registry has not answered: %w", service, ctx.Err())
	}
	return nil, ErrClosed
}

func (h *hub) subscribe(ctx context.Context, service string, linger bool) (<-chan Snapshot, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := h.feeds[service]
	if f == nil {
		following, stop := context.WithCancel(context.Background())
		f = &feed{hub: h, service: service, stop: stop, subscribers: map[chan Snapshot]func() bool{}}
		if err := h.start(following, service, f); err != nil {
			stop()
			return nil, err
		}
		h.feeds[service] = f
	}
	if linger {
		f.keepOpen()
	}

	updates := make(chan Snapshot, 1)
	if f.latest != nil {
		updates <- *f.latest
	}
	f.subscribers[updates] = context.AfterFunc(ctx, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		f.drop(updates)
		f.endIfUnused()
	})
	return updates, nil
}

func (f *feed) keepOpen() {
	if f.linger != nil {
		f.linger.Stop()
	}
	var timer *time.Timer
	timer = time.AfterFunc(lingerTime, func() {
		f.hub.mu.Lock()
		defer f.hub.mu.Unlock()
		if f.linger == timer {
			f.linger = nil
			f.endIfUnused()
		}
	})
	f.linger = timer
}

func (f *feed) drop(updates chan Snapshot) {
	if detach, subscribed := f.subscribers[updates]; subscribed {
		detach()
		delete(f.subscribers, updates)
		close(updates)
	}
}

func (f *feed) endIfUnused() {
	if len(f.subscribers) > 0 || f.linger != nil {
		return
	}
	f.stop()
	if f.hub.feeds[f.service] == f {
		delete(f.hub.feeds, f.service)
	}
}

// publish gives every subscriber the snapshot, in place of any that it has not read.
func (f *feed) publish(snapshot Snapshot) {
	f.hub.mu.Lock()
	defer f.hub.mu.Unlock()
	f.latest = &snapshot
	for updates := range f.subscribers {
		select {
		case <-updates:
		default:
		}
		updates <- snapshot
	}
}

// finish closes every subscriber's channel.
func (f *feed) finish() {
	f.hub.mu.Lock()
	defer f.hub.mu.Unlock()
	for updates := range f.subscribers {
		f.drop(updates)
	}
	if f.linger != nil {
		f.linger.Stop()
		f.linger = nil
	}
	f.endIfUnused()
}
