package consul

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registry"
)

const (
	// streamWait is short so that an agent which froze is noticed before the default TTL
	// runs out, and because an old agent counts an abandoned query's connection until it ends.
	streamWait = 5 * time.Second
	// streamGap is the least time between two blocking queries. It merges a burst of changes.
	streamGap = 100 * time.Millisecond
	// queryTimeout bounds a query from its wait for a slot to its last byte.
	queryTimeout = 15 * time.Second

	// Polls take turns, pollSpacing apart, as long as each name gets one within these bounds.
	pollSpacing     = 12 * time.Millisecond
	minPollInterval = time.Second
	maxPollInterval = 7 * time.Second

	// resyncTime is how long after a break an agent may still be running checks for the first time.
	resyncTime = time.Minute
)

var errIndexFell = errors.New("the catalog's index fell, so it was wiped or restored")

// watch is one call of Watch: a follower for each of the service's names.
type watch struct {
	*driver
	service string
	sink    registry.Sink

	mu       sync.Mutex
	answers  []answer // by name
	listed   listing
	failures uint64 // of the agents, when the list was last known
}

// Watch implements [registry.Watcher].
func (d *driver) Watch(ctx context.Context, service string, sink registry.Sink) error {
	w := &watch{driver: d, service: service, sink: sink}
	err := w.run(ctx)
	if !errors.Is(context.Cause(ctx), context.Canceled) && !isRefusal(err) && !errors.Is(err, errInDoubt) {
		d.lastBreak.Store(new(time.Now()))
	}
	return err
}

func (w *watch) run(ctx context.Context) (err error) {
	if w.answers, err = w.fetchAll(ctx, w.service); err != nil {
		return err
	}
	w.publish(w.listing())

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var followers sync.WaitGroup
	first := slices.Clone(w.answers)
	for at, name := range w.options.lookupNames(w.service) {
		index := first[at].index
		followers.Go(func() { stop(w.follow(ctx, at, name, index)) })
	}
	followers.Wait()
	return context.Cause(ctx)
}

// follow polls a name until one of the streams is free, and then streams it. Each
// stream takes a connection, of which an agent allows 200 to all processes at one address.
func (w *watch) follow(ctx context.Context, at int, name string, index uint64) error {
	for {
		interval := min(max(time.Duration(w.polled.Add(1))*pollSpacing, minPollInterval), maxPollInterval)
		streaming := false
		select {
		case w.streams <- struct{}{}:
			streaming = true
		case <-time.After(interval - rand.N(interval/4)):
		case <-ctx.Done():
		}
		w.polled.Add(-1)
		if streaming {
			defer func() { <-w.streams }()
			return w.stream(ctx, at, name, index)
		}
		got, err := w.update(ctx, at, func(ctx context.Context) (answer, error) { return w.fetch(ctx, name) })
		if err != nil {
			return err
		}
		index = got.index
	}
}

func (w *watch) stream(ctx context.Context, at int, name string, index uint64) error {
	for {
		began := time.Now()
		got, err := w.update(ctx, at, func(ctx context.Context) (got answer, err error) {
			query := w.query(ctx)
			query.WaitIndex, query.WaitTime = index, streamWait
			err = w.agents.on(ctx, w.agents.current.Load(), func(a *agent) (err error) {
				got, err = ask(a.streams, name, query)
				return err
			})
			return got, err
		})
		if err != nil {
			return err
		}
		gap := streamGap
		if got.index == index { // If this came early, the agent does not block.
			gap = minPollInterval
		}
		index = got.index
		if !deadline.Sleep(ctx, gap-time.Since(began)) {
			return ctx.Err()
		}
	}
}

// update gets the next answer for one name, and publishes the list unless it shows a break.
func (w *watch) update(ctx context.Context, at int, next func(context.Context) (answer, error)) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	got, err := next(ctx)
	if err != nil {
		return got, err
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if got.index < w.answers[at].index {
		w.agents.failures.Add(1) // Other names may have lost instances without their index falling.
		return got, errIndexFell
	}
	wasEmpty := isEmpty(w.answers)
	w.answers[at] = got
	if !wasEmpty || got.filtered {
		if err := w.checkAccess(ctx, w.service, w.answers); err != nil {
			return got, err
		}
	}
	listed := w.listing()
	if err := w.checkRemovals(ctx, listed); err != nil {
		return got, err
	}
	w.publish(listed)
	return got, nil
}

func (d *driver) resyncing() bool {
	broke := d.lastBreak.Load()
	return broke != nil && time.Since(*broke) < resyncTime
}

func (w *watch) listing() listing { return listingOf(w.service, w.answers, w.resyncing()) }

func (w *watch) publish(listed listing) {
	w.listed, w.failures = listed, w.agents.failures.Load()
	w.sink.Replace(listed.instances(w.service))
}
