package local

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/record"
)

const holdInterval = 500 * time.Millisecond

var errDeleted = errors.New("a file in the registry's folder was deleted or damaged")

func (d *driver) Put(_ context.Context, instance registration.Instance) error {
	data, err := record.Encode(instance)
	if err != nil {
		return err
	}
	return d.with(func(f folder) error {
		d.mu.Lock()
		defer d.mu.Unlock()
		if err := d.takeLock(f); err != nil {
			return err
		}
		c := claim{slotOf(instance.Service, instance.ID), d.owner}
		if d.written == nil {
			d.written = map[slot]claim{}
		}
		d.written[c.slot] = c
		return f.write(c.file(recordExt), data)
	})
}

// takeLock makes sure that the driver has a locked file. A new file gets a new
// name, so that no record ever points to a file that is not locked yet. d.mu is held.
func (d *driver) takeLock(f folder) error {
	if d.lock != nil && f.has(d.owner+lockExt) {
		return nil
	}
	owner := newToken()
	if err := f.WriteFile(owner+lockExt, nil, 0o600); err != nil {
		return err
	}
	lock := lockOf(d.path, owner)
	if locked, err := lock.TryLock(); !locked {
		return errors.Join(cmp.Or(err, errors.New("another process holds a new lock file")), f.Remove(owner+lockExt))
	}
	if d.lock != nil {
		_ = d.lock.Close() // Its file is gone.
	}
	d.owner, d.lock = owner, lock
	return nil
}

func (d *driver) Hold(ctx context.Context, instance registration.Instance) error {
	want, err := record.Encode(instance)
	if err != nil {
		return err
	}
	d.mu.Lock()
	c := d.written[slotOf(instance.Service, instance.ID)]
	d.mu.Unlock()
	return registry.Every(ctx, holdInterval, func(context.Context) error {
		return d.with(func(f folder) error {
			d.sweepIfDue(f)
			stored, err := f.read(c.file(recordExt))
			if err == nil && (!bytes.Equal(stored, want) || !f.has(c.owner+lockExt)) {
				return errDeleted
			}
			return err
		})
	})
}

func (d *driver) Remove(_ context.Context, instance registration.Instance) error {
	at := slotOf(instance.Service, instance.ID)
	d.mu.Lock()
	c, written := d.written[at]
	delete(d.written, at)
	d.mu.Unlock()
	if !written {
		return nil
	}
	return d.with(func(f folder) error { return f.retire(c) })
}

// resign gives up the lock, and the records that nobody removed.
func (d *driver) resign() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lock == nil {
		return nil
	}
	err := d.lock.Close()
	if _, statErr := os.Lstat(d.lock.Path()); statErr != nil {
		return err // A folder that was deleted stays so.
	}
	return errors.Join(err, d.with(func(f folder) error {
		for _, c := range d.written {
			if err := f.retire(c); err != nil {
				return err
			}
		}
		_ = f.Remove(d.owner + lockExt) // Windows refuses during a probe; a sweep gets it then.
		return nil
	}))
}

// sweepIfDue sweeps once in a while, however many records and watches ask.
func (d *driver) sweepIfDue(f folder) {
	d.mu.Lock()
	due := time.Now().After(d.nextSweep)
	if due {
		d.nextSweep = time.Now().Add(leftoverAge)
	}
	d.mu.Unlock()
	if due {
		_ = f.sweep() // Leftovers do no harm meanwhile.
	}
}
