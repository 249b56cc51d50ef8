package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// newServicesInterval is how often a watch of everything asks for names, which no registry streams.
const newServicesInterval = 2 * time.Second

func (a *app) watch() *cobra.Command {
	return &cobra.Command{
		Use: "watch [SERVICE...]", Short: "Print the instances, and then each change",
		Example:           "  rollcall watch inventory\n  rollcall watch --json",
		ValidArgsFunction: a.completeService,
		RunE: func(command *cobra.Command, services []string) error {
			return a.withRegistry(command.Context(), func(s *session) error {
				ctx, stop := context.WithCancelCause(command.Context())
				w := &watcher{app: a, session: s, stop: stop, followed: map[string]bool{}}
				if len(services) == 0 {
					w.followAll(ctx)
				}
				for _, service := range services {
					if err := w.follow(ctx, s.registryName(service), true); err != nil {
						stop(err)
					}
				}
				w.following.Wait()
				if stop(nil); command.Context().Err() != nil {
					return nil
				}
				return context.Cause(ctx)
			})
		},
	}
}

type watcher struct {
	*app
	session   *session
	stop      context.CancelCauseFunc
	followed  map[string]bool
	following sync.WaitGroup
	printing  sync.Mutex
}

func (w *watcher) followAll(ctx context.Context) {
	for first := true; ctx.Err() == nil; first = false {
		names, err := w.session.Names(ctx)
		if first && err != nil {
			w.stop(err)
		} else if first && len(names) == 0 {
			w.notef("waiting, as %s", w.session.Suggest(ctx, ""))
		}
		for _, name := range names {
			if err := w.follow(ctx, name, false); err != nil && !errors.Is(err, registration.ErrInvalid) {
				w.stop(err)
			}
		}
		select {
		case <-time.After(newServicesInterval):
		case <-ctx.Done():
		}
	}
}

func (w *watcher) follow(ctx context.Context, service string, named bool) error {
	if w.followed[service] {
		return nil
	}
	w.followed[service] = true
	snapshots, err := w.session.Watch(ctx, service)
	if err != nil {
		return err
	}
	w.following.Go(func() {
		var before registry.Snapshot
		for snapshot := range snapshots {
			switch {
			case !named || before.Listed():
			case !snapshot.Listed() && errors.Is(snapshot.Err, registry.ErrDenied):
				w.stop(snapshot.Err)
			case snapshot.Listed() && snapshot.Len() == 0:
				w.notef("waiting, as %q has no instances: %s", service, w.session.Suggest(ctx, service))
			}
			w.printing.Lock()
			err := w.printChanges(service, before, snapshot)
			w.printing.Unlock()
			if before = snapshot; err != nil {
				w.stop(err)
			}
		}
	})
	return nil
}
