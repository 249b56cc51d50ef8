package registry

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registration"
)

var (
	errDeregistered = errors.New("it was deregistered")
	errNotWritten   = errors.New("its record is not written yet")
)

// keeper keeps one record equal to what its owner wants. Its goroutine makes
// every driver call for that record, so they never overlap or change order.
type keeper struct {
	key    instanceKey
	writer Writer
	log    *slog.Logger

	registry context.Context // outlives active, for the removal
	active   context.Context // ends when the record should go
	stop     context.CancelFunc
	done     chan struct{} // closed after the removal

	declared  registration.Instance // as last given to Register; guarded by Registry.mu
	removeErr error                 // set before done closes

	mu        sync.Mutex
	wanted    registration.Instance
	revision  int                // of wanted
	interrupt context.CancelFunc // ends the current hold or backoff
	tried     int                // the revision that failure is about
	failure   error              // nil while the record is in place
	warned    error              // the failure that the log last told of
	progress  chan struct{}      // closed and replaced after each try
}

func newKeeper(life context.Context, key instanceKey, writer Writer, log *slog.Logger) *keeper {
	k := &keeper{
		key: key, writer: writer, log: log.With("service", key.service, "instance", key.id),
		registry: life, done: make(chan struct{}), interrupt: func() {}, progress: make(chan struct{}),
	}
	k.active, k.stop = context.WithCancel(life)
	return k
}

func (k *keeper) stopped() bool { return k.active.Err() != nil }

// want sets the record to write, and returns the revision to await.
func (k *keeper) want(instance registration.Instance) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !instance.Equal(k.wanted) {
		k.wanted = instance
		k.revision++
		k.interrupt()
	}
	return k.revision
}

// await waits until the revision, or a later one, is written or is refused for good.
func (k *keeper) await(ctx context.Context, revision int) error {
	for {
		k.mu.Lock()
		tried, failure, progress := k.tried, k.failure, k.progress
		k.mu.Unlock()
		if tried >= revision && (failure == nil || isFinal(failure)) {
			return failure
		}
		select {
		case <-progress:
		case <-k.active.Done():
			return errDeregistered
		case <-ctx.Done():
			return gaveUp(ctx, failure)
		}
	}
}

// held returns the wanted record, or why there is none in the registry.
func (k *keeper) held() (registration.Instance, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case k.stopped():
		return k.wanted, errDeregistered
	case k.tried == 0:
		return k.wanted, errNotWritten
	}
	return k.wanted, k.failure
}

// removal waits until a stopped keeper has removed the record.
func (k *keeper) removal(ctx context.Context) error {
	select {
	case <-k.done:
		return k.removeErr
	case <-ctx.Done():
		return gaveUp(ctx, nil)
	}
}

func (k *keeper) run() {
	var last registration.Instance // what the registry may hold
	retry := newBackoff()
	for !k.stopped() {
		round, endRound := context.WithCancel(k.active)
		k.mu.Lock()
		instance, revision := k.wanted, k.revision
		k.interrupt = endRound
		k.mu.Unlock()
		if revision == 0 { // Register has yet to say what it wants.
			<-round.Done()
			endRound()
			continue
		}
		if last.ID != "" && last.Addr() != instance.Addr() {
			_ = k.remove(last) // If this fails, the old record expires.
		}
		last = instance

		began := time.Now()
		err := k.write(round, instance, revision)
		if round.Err() == nil {
			if time.Since(began) > settled {
				retry.Reset()
			}
			k.report(revision, cmp.Or(err, errNotWritten))
			deadline.Sleep(round, retry.NextBackOff())
		}
		endRound()
	}
	if last.ID != "" {
		k.removeErr = k.remove(last)
	}
}

// write puts the record and holds it until it is lost or the round ends.
func (k *keeper) write(round context.Context, instance registration.Instance, revision int) error {
	// A newer revision waits for this Put: cut short, it could land after the next.
	err := withCallTimeout(k.active, func(ctx context.Context) error { return k.writer.Put(ctx, instance) })
	if err != nil {
		return err
	}
	k.report(revision, nil)
	return k.writer.Hold(round, instance)
}

func (k *keeper) remove(instance registration.Instance) error {
	return withCallTimeout(k.registry, func(ctx context.Context) error { return k.writer.Remove(ctx, instance) })
}

// report records the outcome of a try, and logs it if it differs from the last.
func (k *keeper) report(revision int, failure error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case k.tried == 0 && isFinal(failure): // Register returns it, to a caller that may try again and again.
	case failure != nil && (k.warned == nil || isFinal(failure) != isFinal(k.warned)):
		k.warned = failure
		k.log.Warn("not registered at the moment", "error", failure)
	case failure == nil && k.warned != nil:
		k.warned = nil
		k.log.Info("registered again")
	}
	k.tried, k.failure = revision, failure
	close(k.progress)
	k.progress = make(chan struct{})
}
