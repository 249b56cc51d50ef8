package registry

import (
	"context"

	"github.com/rollcall/rollcall/registration"
)

// Derive returns a view of source. For each service that is watched, follow runs
// once, for all watchers: it reads source's snapshots until that channel closes, and
// publishes its own. The view needs no closing: it ends with source.
func Derive(source Discovery, follow func(ctx context.Context, service string, updates <-chan Snapshot, publish func(Snapshot))) Discovery {
	return derived{source, newHub(func(ctx context.Context, service string, f *feed) error {
		updates, err := source.Watch(ctx, service)
		if err != nil {
			return err
		}
		go func() {
			defer f.finish()
			follow(ctx, service, updates, f.publish)
		}()
		return nil
	})}
}

type derived struct {
	source Discovery
	*hub
}

func (d derived) Services(ctx context.Context) ([]string, error) { return d.source.Services(ctx) }

// Transform returns a view of source that shows each instance as edit leaves it, and
// hides those for which edit returns false. edit gets a copy, once for each change of
// the instance, and cannot change its ID.
func Transform(source Discovery, edit func(*registration.Instance) (keep bool)) Discovery {
	return Derive(source, func(_ context.Context, _ string, updates <-chan Snapshot, publish func(Snapshot)) {
		var shown map[*registration.Instance]*registration.Instance
		for snapshot := range updates {
			before := shown
			shown = make(map[*registration.Instance]*registration.Instance, snapshot.Len())
			publish(snapshot.Map(func(instance *registration.Instance) *registration.Instance {
				edited, known := before[instance]
				if !known {
					edited = applyEdit(instance, edit)
				}
				shown[instance] = edited
				return edited
			}))
		}
	})
}

func applyEdit(instance *registration.Instance, edit func(*registration.Instance) bool) *registration.Instance {
	edited := instance.Clone()
	keep := edit(&edited)
	edited.ID = instance.ID
	switch {
	case !keep || edited.ValidateAddress() != nil:
		return nil
	case edited.Equal(*instance):
		return instance
	}
	return &edited
}

// Map returns the snapshot with each instance replaced by what show returns: the
// same pointer, a changed copy with the same ID, or nil to hide it. It is for [Derive].
func (s Snapshot) Map(show func(*registration.Instance) *registration.Instance) Snapshot {
	shown := make([]*registration.Instance, 0, len(s.instances))
	for _, instance := range s.instances {
		if instance = show(instance); instance != nil {
			shown = append(shown, instance)
		}
	}
	s.instances = shown
	return s
}
