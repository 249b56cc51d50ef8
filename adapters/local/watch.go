package local

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/registry"
)

const (
	// probeInterval is how soon a killed process is noticed: the end of a lock is no file event.
	probeInterval = 50 * time.Millisecond
	// rescanInterval bounds the harm of a file system that drops events.
	rescanInterval = 5 * time.Second
)

func (d *driver) Watch(ctx context.Context, service string, sink registry.Sink) error {
	v := newView(service)
	sub := &subscription{wake: make(chan struct{}, 1)}
	defer d.notifier.unsubscribe(v.service, sub)
	rescan := func(f folder) error {
		d.sweepIfDue(f)
		// Each time, because the path may lead to a new folder by now.
		if err := d.notifier.subscribe(d.path, v.service, sub); err != nil {
			return err
		}
		instances, _, err := v.rescan(f, d.scan)
		if err == nil {
			sink.Replace(instances)
		}
		return err
	}
	refresh := func(claims map[claim]struct{}) error {
		if len(claims) == 0 {
			return nil
		}
		return d.with(func(f folder) error {
			put, removedIDs, err := v.refresh(f, claims)
			if err == nil {
				sink.Change(put, removedIDs)
			}
			return err
		})
	}

	probes, rescans := time.NewTicker(probeInterval), time.NewTicker(rescanInterval)
	defer probes.Stop()
	defer rescans.Stop()
	err := d.with(rescan)
	for err == nil {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-probes.C:
			err = refresh(v.suspects(d.path))
		case <-rescans.C:
			err = d.with(rescan)
		case <-sub.wake:
			if changed, all := d.notifier.take(sub); all {
				err = d.with(rescan)
			} else {
				err = refresh(changed)
			}
		}
	}
	return err
}
