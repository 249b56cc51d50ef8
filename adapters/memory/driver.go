package memory

import (
	"context"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// driver is one client of a store. Its records go when it is closed.
type driver struct{ store *Store }

func (d *driver) Traits() registry.Traits { return registry.Traits{SameMachine: true} }

func (d *driver) Services(context.Context) ([]string, error) { return d.store.names(), nil }

func (d *driver) List(_ context.Context, name string) (instances []registration.Instance, _ error) {
	d.store.with(name, func(svc *service) { instances = svc.all() })
	return instances, nil
}

func (d *driver) Watch(ctx context.Context, name string, sink registry.Sink) error {
	d.store.with(name, func(svc *service) {
		svc.watchers[&sink] = struct{}{}
		sink.Replace(svc.all())
	})
	<-ctx.Done()
	d.store.with(name, func(svc *service) { delete(svc.watchers, &sink) })
	return ctx.Err()
}

func (d *driver) Put(_ context.Context, instance registration.Instance) error {
	d.store.with(instance.Service, func(svc *service) {
		svc.records[instance.ID] = ownedRecord{instance, d}
		svc.announce(instance.ID)
	})
	return nil
}

func (d *driver) Hold(ctx context.Context, _ registration.Instance) error {
	<-ctx.Done()
	return ctx.Err()
}

func (d *driver) Remove(_ context.Context, instance registration.Instance) error {
	d.store.with(instance.Service, func(svc *service) { svc.remove(instance.ID, d) })
	return nil
}

func (d *driver) SetOutOfService(_ context.Context, instance registration.Instance, out bool) error {
	d.store.with(instance.Service, func(svc *service) {
		if svc.out[instance.ID] = out; !out {
			delete(svc.out, instance.ID)
		}
		svc.announce(instance.ID)
	})
	return nil
}

func (d *driver) Close() error {
	for _, name := range d.store.names() {
		d.store.with(name, func(svc *service) {
			for id := range svc.records {
				svc.remove(id, d)
			}
		})
	}
	return nil
}
