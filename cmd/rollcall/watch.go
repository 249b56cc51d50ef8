package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/cmd/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/roster"
	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func (a *app) watch() *cobra.Command {
	return &cobra.Command{
		Use: "watch [SERVICE...]", Short: "Print the instances, and then each change",
		Example:           "  rollcall watch inventory\n  rollcall watch --json",
		ValidArgsFunction: a.completeService,
		RunE: func(command *cobra.Command, services []string) error {
			return a.withRegistry(command.Context(), func(s *session) error {
				for i, service := range services {
					services[i] = s.registryName(service)
				}
				return a.printWatch(command.Context(), s.Fleet, services)
			})
		},
	}
}

type watcher struct {
	*app
	fleet    fleet.Fleet
	stop     context.CancelCauseFunc
	printing sync.Mutex
}

// printWatch follows the services, or all if there are none. The end of ctx is no error.
func (a *app) printWatch(ctx context.Context, from fleet.Fleet, services []string) error {
	watching, stop := context.WithCancelCause(ctx)
	w := &watcher{app: a, fleet: from, stop: stop}
	if len(services) == 0 {
		w.followAll(watching)
	} else {
		w.followNamed(watching, services)
	}
	if stop(nil); ctx.Err() != nil {
		return nil
	}
	return context.Cause(watching)
}

func (w *watcher) followAll(ctx context.Context) {
	services := roster.NewFollower(w.watchOf)
	defer services.Stop()
	wasFull := false
	for first := true; first || deadline.Sleep(ctx, roster.ListEvery); first = false {
		names, err := w.fleet.Names(ctx)
		if err != nil {
			if first {
				w.stop(err)
			}
			continue
		}
		if first && len(names) == 0 {
			w.notef("waiting, as %s", w.fleet.Suggest(ctx, ""))
		}
		_, unwatched := services.Update(ctx, names)
		if unwatched > 0 && !wasFull {
			w.notef("warning: %d services are left out, as at most %d are followed: name those that you need", unwatched, roster.MaxServices)
		}
		wasFull = unwatched > 0
	}
}

func (w *watcher) watchOf(service string) roster.Watch {
	var size atomic.Int64
	return roster.Watch{
		IsEmpty: func() bool { return size.Load() == 0 },
		Run: func(ctx context.Context) {
			err := w.follow(ctx, service, func(_, now registry.Snapshot) { size.Store(int64(now.Len())) })
			if err != nil && !errors.Is(err, registration.ErrInvalid) { // Another client may register any name.
				w.stop(err)
			}
		},
	}
}

func (w *watcher) followNamed(ctx context.Context, services []string) {
	var following sync.WaitGroup
	defer following.Wait()
	for _, service := range slices.Compact(slices.Sorted(slices.Values(services))) {
		following.Go(func() {
			w.stop(w.follow(ctx, service, func(before, now registry.Snapshot) {
				switch {
				case before.Listed():
				case !now.Listed() && errors.Is(now.Err, registry.ErrDenied):
					w.stop(now.Err)
				case now.Listed() && now.Len() == 0:
					w.notef("waiting, as %q has no instances: %s", service, w.fleet.Suggest(ctx, service))
				}
			}))
		})
	}
}

// follow prints a service's changes until ctx ends, and shows each to see first.
func (w *watcher) follow(ctx context.Context, service string, see func(before, now registry.Snapshot)) error {
	snapshots, err := w.fleet.Watch(ctx, service)
	if err != nil {
		return err
	}
	var before registry.Snapshot
	for snapshot := range snapshots {
		see(before, snapshot)
		w.printing.Lock()
		err := w.printChanges(service, before, snapshot)
		w.printing.Unlock()
		if before = snapshot; err != nil {
			return err
		}
	}
	return nil
}
