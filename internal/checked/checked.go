// Package checked joins discovery and health checks, which know nothing of each other.
package checked

import (
	"context"
	"log/slog"
	"sync"

	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// View returns a view of source in which an instance is down unless it passes the
// monitor's check. One that has not been checked yet is down too: it may be a replica.
func View(source registry.Discovery, monitor *health.Monitor, log *slog.Logger) registry.Discovery {
	return registry.Derive(source, func(ctx context.Context, _ string, updates <-chan registry.Snapshot, publish func(registry.Snapshot)) {
		ctx, cancel := context.WithCancel(ctx)
		s := &service{monitor: monitor, log: log, changed: make(chan struct{}, 1)}
		defer s.running.Wait()
		defer cancel()

		var latest registry.Snapshot
		var open bool
		for {
			select {
			case latest, open = <-updates:
				if !open {
					return
				}
				s.retarget(ctx, latest)
			case <-s.changed:
			}
			if shown, settled := s.show(latest); settled {
				publish(shown)
			}
		}
	})
}

type service struct {
	monitor *health.Monitor
	log     *slog.Logger
	changed chan struct{}
	running sync.WaitGroup
	targets map[targetKey]*target

	mu sync.Mutex // guards the targets' results
}

// targetKey leaves out what may change without a new check, such as the weight.
type targetKey struct {
	id, addr, grpcAddr string
	secure             bool
}

func keyOf(i *registration.Instance) targetKey {
	return targetKey{i.ID, i.Addr(), i.AddrOf(registration.PortGRPC), i.Secure}
}

type target struct {
	stop             context.CancelFunc
	answered, passes bool
	source, down     *registration.Instance // down is source as shown while it fails
}

// retarget follows every instance that is up, and no other.
func (s *service) retarget(ctx context.Context, snapshot registry.Snapshot) {
	before := s.targets
	s.targets = make(map[targetKey]*target, snapshot.Len())
	for _, instance := range snapshot.Shared() {
		if instance.Status != registration.StatusUp {
			continue
		}
		key := keyOf(instance)
		t := before[key]
		delete(before, key)
		if t == nil {
			t = s.follow(ctx, *instance)
		}
		if t.source != instance {
			down := *instance
			down.Status = registration.StatusDown
			t.source, t.down = instance, &down
		}
		s.targets[key] = t
	}
	for _, gone := range before {
		gone.stop()
	}
}

func (s *service) follow(ctx context.Context, instance registration.Instance) *target {
	ctx, stop := context.WithCancel(ctx)
	t := &target{stop: stop}
	s.running.Go(func() {
		s.monitor.Follow(ctx, instance, func(err error) {
			s.mu.Lock()
			recovered := t.answered && err == nil
			t.answered, t.passes = true, err == nil
			s.mu.Unlock()
			if err != nil {
				s.log.Warn("an instance fails its health check", "instance", instance.ID, "error", err)
			} else if recovered {
				s.log.Info("an instance passes its health check again", "instance", instance.ID)
			}
			select {
			case s.changed <- struct{}{}:
			default:
			}
		})
	})
	return t
}

// show applies the results. The list is not settled while none passes and a first
// result is awaited: publishing it would fail calls that can succeed in a moment.
func (s *service) show(snapshot registry.Snapshot) (shown registry.Snapshot, settled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var anyPasses, anyAwaited bool
	shown = snapshot.Map(func(instance *registration.Instance) *registration.Instance {
		t := s.targets[keyOf(instance)]
		if t == nil {
			return instance
		}
		anyPasses, anyAwaited = anyPasses || t.passes, anyAwaited || !t.answered
		if t.passes {
			return instance
		}
		return t.down
	})
	return shown, anyPasses || !anyAwaited
}
