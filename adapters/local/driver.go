package local

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/record"
)

type driver struct {
	path     string
	notifier notifier
	scanner  scanner

	mu        sync.Mutex
	owner     string // names the lock; empty until the first Put
	lock      *flock.Flock
	written   map[slot]claim
	nextSweep time.Time
}

// with opens the folder for each use, as it may have been deleted since the last.
func (d *driver) with(use func(folder) error) error {
	f, err := openFolder(d.path)
	if err != nil {
		return err
	}
	defer f.Close()
	return use(f)
}

// Traits allows time for a call that was on its way when the record went.
func (d *driver) Traits() registry.Traits {
	return registry.Traits{SameMachine: true, Propagation: 100 * time.Millisecond}
}

func (d *driver) Services(context.Context) (services []string, _ error) {
	err := d.with(func(f folder) error {
		names, err := f.names()
		census, found := f.census(), map[string]bool{}
		for _, name := range names {
			c, ok := parseName(name)
			if !ok || c.owner == "" || found[c.service] {
				continue
			}
			instance, live, err := census.load(c)
			if err != nil {
				return err
			}
			if found[c.service] = live; live {
				services = append(services, instance.Service)
			}
		}
		return err
	})
	return services, err
}

func (d *driver) List(_ context.Context, service string) (instances []registration.Instance, _ error) {
	err := d.with(func(f folder) (err error) {
		instances, _, err = newView(service).rescan(f, d.scan)
		return err
	})
	return instances, err
}

func (d *driver) SetOutOfService(_ context.Context, instance registration.Instance, out bool) error {
	name := slotOf(instance.Service, instance.ID).overrideFile()
	return d.with(func(f folder) error {
		stored, err := f.read(name)
		if err != nil {
			return err
		}
		if stored, err = record.SetOutOfService(stored, out); err != nil {
			return err
		}
		if stored == nil {
			return ignoreMissing(f.Remove(name))
		}
		return f.write(name, stored)
	})
}

func (d *driver) Close() error { return errors.Join(d.notifier.close(), d.resign()) }
