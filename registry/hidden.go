package registry

import (
	"context"

	"github.com/rollcall/rollcall/registration"
)

// Hider is a driver whose lists omit some instances, and that can find them in another way.
type Hider interface {
	// Hidden returns the instances that are not up, whether or not List has them.
	Hidden(ctx context.Context, service string) ([]registration.Instance, error)
}

// Hidden is for an operator: it returns the instances that [Registry.List] may omit
// because they are not up. It may need more rights than List. Most backends have none.
func (r *Registry) Hidden(ctx context.Context, service string) (instances []registration.Instance, err error) {
	hider, ok := r.driver.(Hider)
	if !ok {
		return nil, nil
	}
	err = r.call(ctx, "list the disabled instances of "+service, func(ctx context.Context) error {
		name, err := r.driverName(service)
		if err == nil {
			instances, err = hider.Hidden(ctx, name)
		}
		return err
	})
	return usable(instances), err
}
