package registry

import (
	"context"
	"errors"

	"github.com/rollcall/rollcall/registration"
)

// ManyLister is a driver that lists many services more cheaply at once than one by one.
type ManyLister interface {
	// ListMany returns what List would for each service, in the same order.
	ListMany(ctx context.Context, services []string) ([][]registration.Instance, error)
}

// ListMany is [Registry.List] for many services, where a name that is not valid has no
// instances. If the backend has no cheaper way, the error wraps [errors.ErrUnsupported].
func (r *Registry) ListMany(ctx context.Context, services []string) (lists [][]registration.Instance, err error) {
	err = r.call(ctx, "list the services", func(ctx context.Context) (err error) {
		lister, ok := r.driver.(ManyLister)
		if !ok {
			return errors.ErrUnsupported
		}
		names := make([]string, len(services))
		for i, service := range services {
			names[i], _ = r.driverName(service)
		}
		lists, err = lister.ListMany(ctx, names)
		return err
	})
	for i, instances := range lists {
		lists[i] = usable(instances)
	}
	return lists, err
}
