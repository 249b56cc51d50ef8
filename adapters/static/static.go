// Package static discovers instances from a fixed list, for things that do not
// register themselves. It is read-only. The list is in the URL, in config, or in
// a YAML file that is watched:
//
//	static://inventory=10.0.0.1:8080,10.0.0.2:8080,orders=10.0.0.3:8080
//	static:///etc/rollcall/services.yaml
package static

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Backend opens static://.
var Backend = registry.NewBackend("static", options{}, open)

type driver struct {
	fixed   lists // from the URL and config
	current atomic.Pointer[edition]
	stop    context.CancelFunc
	running sync.WaitGroup
}

// edition is the lists at one moment.
type edition struct {
	lists    lists
	outdated chan struct{}
}

func open(ctx context.Context, o options, log *slog.Logger) (registry.Driver, error) {
	fixed, err := o.lists()
	if err != nil {
		return nil, err
	}
	d := &driver{fixed: fixed, stop: func() {}}
	d.publish(nil)
	if o.Path == "" {
		return d, nil
	}
	data, err := config.ReadFile(o.Path)
	if err == nil {
		err = d.load(o.Path, data)
	}
	if err != nil {
		return nil, err
	}
	ctx, d.stop = context.WithCancel(context.WithoutCancel(ctx))
	d.running.Go(func() { d.follow(ctx, o.Path, log) })
	return d, nil
}

func (d *driver) follow(ctx context.Context, path string, log *slog.Logger) {
	failing := false
	config.WatchFile(ctx, path, func(data []byte) error {
		err := d.load(path, data)
		if err == nil && failing {
			failing = false
			log.Info("the file of instances is in use again", "file", path)
		}
		return err
	}, func(err error) {
		failing = true
		log.Warn("cannot use the file of instances; the last lists stay", "error", err)
	})
}

// file is the content of a watched file.
type file struct {
	Services services `yaml:"services"`
}

// Validate refuses an empty file, which is more often a failed write than a wish.
func (f file) Validate() error {
	if f.Services == nil {
		return errors.New("the key services is missing: for none, write services: {}")
	}
	_, err := f.Services.lists()
	return err
}

func (d *driver) load(path string, data []byte) error {
	var content file
	if err := config.DecodeYAML(path, data, &content); err != nil {
		return err
	}
	fromFile, err := content.Services.lists()
	if err == nil {
		d.publish(fromFile)
	}
	return err
}

func (d *driver) publish(fromFile lists) {
	next := &edition{maps.Clone(d.fixed), make(chan struct{})}
	maps.Copy(next.lists, fromFile)
	if old := d.current.Swap(next); old != nil {
		close(old.outdated)
	}
}

func (d *driver) Services(context.Context) ([]string, error) {
	return slices.Collect(maps.Keys(d.current.Load().lists)), nil
}

func (d *driver) List(_ context.Context, service string) ([]registration.Instance, error) {
	return d.current.Load().lists[service], nil
}

func (d *driver) Watch(ctx context.Context, service string, sink registry.Sink) error {
	for {
		current := d.current.Load()
		sink.Replace(current.lists[service])
		select {
		case <-current.outdated:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (d *driver) Close() error {
	d.stop()
	d.running.Wait()
	return nil
}
