package registry

import (
	"context"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/registration"
)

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
	return usable(instances), nil
}

// usable returns copies of a driver's instances, as a watch would list them.
func usable(instances []registration.Instance) []registration.Instance {
	return Snapshot{instances: Snapshot{}.adopt(instances)}.Instances()
}

// Instances implements [Discovery]. It reads from the service's shared watch, which
// it keeps open for a minute, so a change shows once the registry has sent it.
func (r *Registry) Instances(ctx context.Context, service string) ([]registration.Instance, error) {
	name, err := r.driverName(service)
	if err != nil {
		return nil, err
	}
	return r.watches.Instances(ctx, name)
}

// Watch implements [Discovery].
func (r *Registry) Watch(ctx context.Context, service string) (<-chan Snapshot, error) {
	name, err := r.driverName(service)
	if err != nil {
		return nil, err
	}
	return r.watches.Watch(ctx, name)
}

func (r *Registry) startWatch(ctx context.Context, service string, f *feed) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return r.failed("watch "+service, ErrClosed)
	}
	w := &watch{registry: r, service: service, feed: f, changed: make(chan struct{}, 1)}
	r.running.Go(func() {
		defer f.finish()
		defer context.AfterFunc(r.life, f.stop)()
		w.run(ctx)
	})
	if r.cache != nil {
		r.running.Go(func() { w.keepCached(ctx) })
	}
	return nil
}
