package registry

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/registration"
)

// lingerTime is how long a service stays watched after a call of Instances, so
// that a caller who asks again and again costs the registry one watch.
const lingerTime = time.Minute

const groupSeparator = "@@"

// InGroup returns the name by which [Discovery] finds a service in another Nacos
// group. Backends without groups ignore the group.
func InGroup(group, service string) string {
	if group == "" {
		return service
	}
	return group + groupSeparator + service
}

// SplitGroup undoes [InGroup]. The group is empty if the name has none.
func SplitGroup(name string) (group, service string) {
	if group, service, ok := strings.Cut(name, groupSeparator); ok {
		return group, service
	}
	return "", name
}

// driverName checks a service's name and returns it as the driver takes it.
func (r *Registry) driverName(name string) (string, error) {
	group, service := SplitGroup(name)
	if err := registration.ValidateService(service); err != nil || group == "" || !r.traits.Groups {
		return service, err
	}
	return name, registration.ValidateService(group)
}

// Services implements [Discovery].
func (r *Registry) Services(ctx context.Context) (names []string, err error) {
	err = r.call(ctx, "list the services", func(ctx context.Context) (err error) {
		names, err = r.driver.Services(ctx)
		return err
	})
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}

// List asks the registry once for a service's instances, in order of ID. Unlike
// Instances it starts no watch and has no last list to fall back on.
func (r *Registry) List(ctx context.Context, service string) (instances []registration.Instance, err error) {
	err = r.call(ctx, "list "+service, func(ctx context.Context) error {
		name, err := r.driverName(service)
		if err == nil {
			instances, err = r.driver.List(ctx, name)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return Snapshot{instances: Snapshot{}.adopt(instances)}.Instances(), nil
}

// Instances implements [Discovery]. It reads from the service's shared watch, which
// it keeps open for a minute, so a change shows once the registry has sent it.
func (r *Registry) Instances(ctx context.Context, service string) ([]registration.Instance, error) {
	w, err := r.useWatch(service)
	if err != nil {
		return nil, err
	}
	defer r.lingerOn(w)
	updates := w.subscribe()
	defer w.unsubscribe(updates)

	select {
	case snapshot := <-updates:
		if !snapshot.listed {
			return nil, snapshot.Err
		}
		return snapshot.Instances(), nil
	case <-ctx.Done():
		return nil, r.failed("list "+service, gaveUp(ctx, nil))
	case <-r.life.Done():
		return nil, r.failed("list "+service, ErrClosed)
	}
}

// Watch implements [Discovery].
func (r *Registry) Watch(ctx context.Context, service string) (<-chan Snapshot, error) {
	w, err := r.useWatch(service)
	if err != nil {
		return nil, err
	}
	updates := w.subscribe()
	ctx, cancel := context.WithCancel(ctx)
	detach := context.AfterFunc(r.life, cancel)
	context.AfterFunc(ctx, func() {
		detach()
		r.mu.Lock()
		r.leaveWatch(w)
		r.mu.Unlock()
		w.unsubscribe(updates)
	})
	return updates, nil
}

// useWatch returns the service's watch, started if need be, with one more user.
func (r *Registry) useWatch(service string) (*watch, error) {
	name, err := r.driverName(service)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		err = ErrClosed
	}
	if err != nil {
		return nil, r.failed("watch "+strconv.Quote(service), err)
	}
	w := r.watches[name]
	if w == nil {
		ctx, stop := context.WithCancel(r.life)
		w = &watch{registry: r, service: name, stop: stop, subscribers: map[chan Snapshot]struct{}{}}
		r.watches[name] = w
		r.running.Go(func() { w.run(ctx) })
	}
	w.users++
	return w, nil
}

// leaveWatch ends the watch when its last user leaves. r.mu is held.
func (r *Registry) leaveWatch(w *watch) {
	if w.users--; w.users == 0 {
		w.stop()
		delete(r.watches, w.service)
	}
}

// lingerOn hands the caller's use of the watch to a timer, in place of any earlier one.
func (r *Registry) lingerOn(w *watch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w.linger != nil && w.linger.Stop() {
		r.leaveWatch(w)
	}
	w.linger = time.AfterFunc(lingerTime, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.leaveWatch(w)
	})
}
