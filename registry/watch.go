package registry

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registration"
)

var (
	errWatchEnded  = errors.New("the watch ended")
	errNoFirstList = errors.New("no answer to a request for the list")
)

// watch follows one service and publishes it to its feed. It is the driver's [Sink].
type watch struct {
	registry *Registry
	service  string
	feed     *feed
	changed  chan struct{} // tells the cache

	mu         sync.Mutex
	list       list
	current    Snapshot
	firstList  *time.Timer // runs until the current stream has sent its list
	graceEnds  *time.Timer // runs while instances are kept and the registry answers
	cacheTried bool
	fromCache  bool // the registry has yet to list an instance that is up
}

func (w *watch) run(ctx context.Context) {
	defer time.AfterFunc(cachePatience, func() { w.useCache(errNoFirstList) }).Stop()
	retry := newBackoff()
	for {
		began := time.Now()
		err := w.stream(ctx)
		if ctx.Err() != nil {
			break
		}
		w.useCache(err)
		w.broke(err)
		if time.Since(began) > settled {
			retry.Reset()
		}
		if !deadline.Sleep(ctx, retry.NextBackOff()) {
			break
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopGrace()
	w.cacheTried = true // in case its timer has just fired
	if w.current.Err != nil {
		w.registry.outage.ended(false)
	}
}

// stream follows the driver until that fails, or takes too long over the first list.
func (w *watch) stream(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	w.mu.Lock()
	w.firstList = time.AfterFunc(2*callTimeout, func() { cancel(errNoFirstList) })
	defer w.firstList.Stop()
	w.mu.Unlock()

	var err error
	if watcher, ok := w.registry.driver.(Watcher); ok {
		err = watcher.Watch(ctx, w.service, w)
	} else {
		err = w.poll(ctx)
	}
	return cmp.Or(context.Cause(ctx), err, errWatchEnded)
}

func (w *watch) poll(ctx context.Context) error {
	list := func(ctx context.Context) error {
		instances, err := w.registry.driver.List(ctx, w.service)
		if err == nil {
			w.Replace(instances)
		}
		return err
	}
	if err := withCallTimeout(ctx, list); err != nil {
		return err
	}
	return Every(ctx, w.registry.traits.PollInterval, list)
}

// Replace implements [Sink].
func (w *watch) Replace(instances []registration.Instance) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.firstList.Stop()
	if w.current.Err != nil {
		w.registry.outage.ended(true)
		w.list.keepAll()
		w.startGrace()
	}
	w.list.replace(instances)
	w.publishList()
}

// Change implements [Sink].
func (w *watch) Change(put []registration.Instance, removedIDs []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.current.listed && w.current.Err == nil {
		w.list.change(put, removedIDs)
		w.publishList()
	}
}

// startGrace gives the kept instances the whole period, as they could not register
// while the registry was away.
func (w *watch) startGrace() {
	var timer *time.Timer
	timer = time.AfterFunc(w.registry.grace, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.graceEnds != timer || len(w.list.kept) == 0 {
			return
		}
		w.registry.log.Warn("dropping instances that did not register again after the outage",
			"service", w.service, "count", len(w.list.kept))
		w.list.kept = nil
		w.publishList()
	})
	w.graceEnds = timer
}

func (w *watch) stopGrace() {
	if w.graceEnds != nil {
		w.graceEnds.Stop()
		w.graceEnds = nil
	}
}

func (w *watch) broke(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.markBroken(err)
}

func (w *watch) markBroken(err error) {
	w.stopGrace()
	next := w.current
	next.Err = w.registry.failed("watch "+w.service, err)
	if next.StaleSince.IsZero() {
		next.StaleSince = time.Now()
	}
	if w.current.Err == nil {
		w.registry.outage.began(w.service, err)
	} else if w.current.Err.Error() == next.Err.Error() {
		return
	}
	w.publish(next)
}

func (w *watch) publishList() {
	if w.fromCache && w.list.live.hasUp() { // The file may be hours old, and its addresses another service's by now.
		w.list.kept, w.fromCache = nil, false
	}
	next := w.list.snapshot()
	if len(next.kept) > 0 {
		next.StaleSince = w.current.StaleSince
	}
	unchanged := w.current.listed && w.current.Err == nil &&
		slices.Equal(next.instances, w.current.instances) && maps.Equal(next.kept, w.current.kept)
	if !unchanged {
		w.publish(next)
	}
}

func (w *watch) publish(snapshot Snapshot) {
	w.current = snapshot
	w.feed.publish(snapshot)
	select {
	case w.changed <- struct{}{}:
	default:
	}
}
