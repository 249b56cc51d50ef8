package ui

import (
	"context"
	"sync"
	"time"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

const (
	// listEvery is how often the names of the services are read. No backend streams them.
	listEvery = 2 * time.Second
	// keepEmpty is how long a service stays on the page after the registry forgot it.
	keepEmpty = 10 * time.Minute
	// maxServices bounds the watches that the page costs the registry.
	maxServices = 4096
)

// follower holds one watch for each service.
type follower struct {
	fleet     *fleet
	discovery registry.Discovery
	hidden    *hiddenReader
	watches   map[string]*watch
	running   sync.WaitGroup
	listed    bool // services that turn up from now on are news
}

type watch struct {
	stop       context.CancelFunc
	done       chan struct{}
	lastListed time.Time
}

// follow keeps the fleet equal to the registry until ctx ends.
func (f *fleet) follow(ctx context.Context, discovery registry.Discovery) {
	w := &follower{fleet: f, discovery: discovery, hidden: newHiddenReader(discovery), watches: map[string]*watch{}}
	defer w.running.Wait()
	for {
		names, err := discovery.Services(ctx)
		if err != nil {
			f.setListing(listing{problem: err.Error()})
		} else {
			f.setListing(listing{unwatched: w.watchAll(ctx, names)})
			w.dropForgotten()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(listEvery):
		}
	}
}

func (w *follower) watchAll(ctx context.Context, names []string) (unwatched int) {
	for _, name := range names {
		if w.watches[name] == nil {
			if len(w.watches) >= maxServices {
				unwatched++
				continue
			}
			w.watches[name] = w.start(ctx, name, w.listed)
		}
		w.watches[name].lastListed = time.Now()
	}
	w.listed = true
	return unwatched
}

func (w *follower) start(ctx context.Context, name string, isNews bool) *watch {
	ctx, stop := context.WithCancel(ctx)
	started := &watch{stop: stop, done: make(chan struct{})}
	current := &service{name: name}
	w.fleet.put(current, nil)
	w.running.Go(func() {
		defer close(started.done)
		snapshots, err := w.discovery.Watch(ctx, name)
		if err != nil {
			w.fleet.put(&service{name: name, problem: err.Error()}, nil)
			return
		}
		var hidden []registration.Instance
		var again <-chan time.Time
		for snapshot, open := <-snapshots; open; {
			if snapshot.Err == nil {
				hidden, again = w.hidden.read(ctx, name, hidden)
			}
			next, events := current.next(snapshot, isNews || current.listed, hidden...)
			w.fleet.put(next, events)
			current = next
			select {
			case snapshot, open = <-snapshots:
			case <-again:
			}
		}
	})
	return started
}

func (w *follower) dropForgotten() {
	for name, watch := range w.watches {
		if time.Since(watch.lastListed) > keepEmpty && w.fleet.isEmpty(name) {
			watch.stop()
			<-watch.done
			delete(w.watches, name)
			w.fleet.remove(name)
		}
	}
}
