package ui

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/cmd/rollcall/internal/roster"
	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// follow keeps the fleet equal to the registry until ctx ends.
func (f *fleet) follow(ctx context.Context, discovery registry.Discovery) {
	hidden := newHiddenReader(discovery)
	listed := false // Once it is, services that turn up are news.
	services := roster.NewFollower(func(name string) roster.Watch {
		f.put(&service{name: name}, nil)
		isNews := listed
		return roster.Watch{
			Run:     func(ctx context.Context) { f.followService(ctx, discovery, hidden, name, isNews) },
			IsEmpty: func() bool { return f.isEmpty(name) },
		}
	})
	defer services.Stop()
	for live := true; live; live = deadline.Sleep(ctx, roster.ListEvery) {
		names, err := discovery.Services(ctx)
		if err != nil {
			f.setListing(listing{problem: err.Error()})
			continue
		}
		dropped, unwatched := services.Update(ctx, names)
		for _, name := range dropped {
			f.remove(name)
		}
		f.setListing(listing{unwatched: unwatched})
		listed = true
	}
}

func (f *fleet) followService(ctx context.Context, discovery registry.Discovery, reader *hiddenReader, name string, isNews bool) {
	snapshots, err := discovery.Watch(ctx, name)
	if err != nil {
		f.put(&service{name: name, problem: err.Error()}, nil)
		return
	}
	current := &service{name: name}
	var hidden []registration.Instance
	var again <-chan time.Time
	for snapshot, open := <-snapshots; open; {
		if snapshot.Err == nil {
			hidden, again = reader.read(ctx, name, hidden)
		}
		next, events := current.next(snapshot, isNews || current.listed, hidden...)
		f.put(next, events)
		current = next
		select {
		case snapshot, open = <-snapshots:
		case <-again:
		}
	}
}
