package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/registration"
)

type instanceKey struct{ service, id string }

func keyOf(instance registration.Instance) instanceKey {
	if instance.ID == "" {
		instance.ID = instance.DefaultID()
	}
	return instanceKey{instance.Service, instance.ID}
}

// Validate checks, without a call, that this backend can store the instance.
func (r *Registry) Validate(instance registration.Instance) error {
	instance.ID = keyOf(instance).id
	err := instance.Validate()
	if validator, ok := r.driver.(Validator); ok && err == nil {
		err = validator.Validate(instance)
	}
	if r.ReadOnly() {
		err = fmt.Errorf("this backend only discovers, so set register: false (%w)", errors.ErrUnsupported)
	}
	return r.failed("register "+instance.Service, err)
}

func validateIn(registries []*Registry, instance registration.Instance) error {
	for _, r := range registries {
		if err := r.Validate(instance); err != nil {
			return err
		}
	}
	return nil
}

// Register implements [ServiceRegistry].
func (r *Registry) Register(ctx context.Context, instance registration.Instance) error {
	return registerIn(ctx, []*Registry{r}, instance)
}

func registerIn(ctx context.Context, registries []*Registry, instance registration.Instance) error {
	if err := validateIn(registries, instance); err != nil {
		return err
	}
	instance = instance.Clone()
	instance.ID = keyOf(instance).id

	started := make([]*keeper, len(registries))
	err := anyOf(ctx, registries, func(ctx context.Context, i int) error {
		k, revision, isNew, err := registries[i].declare(instance)
		if isNew {
			started[i] = k
		}
		if err == nil {
			err = k.await(ctx, revision)
		}
		return registries[i].failed("register "+instance.ID, err)
	})
	for _, k := range started {
		if err != nil && k != nil {
			k.stop()
			// A write that timed out may still have landed: wait for its undoing, if there is time.
			_ = k.removal(ctx)
		}
	}
	return err
}

// declare makes the instance the one to keep registered under its key.
func (r *Registry) declare(instance registration.Instance) (k *keeper, revision int, isNew bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, 0, false, ErrClosed
	}
	key := keyOf(instance)
	k = r.keepers[key]
	if isNew = k == nil || k.stopped(); isNew {
		k = r.startKeeper(key, k)
	}
	k.declared = instance
	return k, r.publish(k), isNew, nil
}

// publish hands the keeper what it should write. r.mu is held.
func (r *Registry) publish(k *keeper) (revision int) {
	instance := k.declared
	instance.Status = cmp.Or(r.statuses[k.key], instance.Status)
	return k.want(instance)
}

// Deregister implements [ServiceRegistry].
func (r *Registry) Deregister(ctx context.Context, instance registration.Instance) error {
	k := r.keeperOf(instance)
	if k == nil {
		return nil
	}
	k.stop()
	return r.failed("deregister "+k.key.id, k.removal(ctx))
}

// SetStatus implements [ServiceRegistry].
func (r *Registry) SetStatus(ctx context.Context, instance registration.Instance, status registration.Status) error {
	instance.Status = status
	if err := r.Validate(instance); err != nil {
		return err
	}
	key := keyOf(instance)

	r.mu.Lock()
	if r.statuses[key] = status; status == registration.StatusUp {
		delete(r.statuses, key)
	}
	k := r.keepers[key]
	if k == nil || k.stopped() {
		r.mu.Unlock()
		return nil
	}
	revision := r.publish(k)
	r.mu.Unlock()
	return r.failed("set the status of "+key.id, k.await(ctx, revision))
}

// OwnStatus returns the status that this process keeps in the registry, or an error
// that wraps [ErrNotRegistered]. It makes no call, so it sees no operator's mark.
func (r *Registry) OwnStatus(instance registration.Instance) (registration.Status, error) {
	written, err := r.written(instance)
	if err != nil {
		return registration.StatusDown, err
	}
	return written.Status, nil
}

func (r *Registry) written(instance registration.Instance) (registration.Instance, error) {
	k := r.keeperOf(instance)
	if k == nil {
		return instance, fmt.Errorf("%s: %s is %w", r.name, keyOf(instance).id, ErrNotRegistered)
	}
	written, err := k.held()
	if err != nil {
		return instance, fmt.Errorf("%s: %s is %w: %w", r.name, k.key.id, ErrNotRegistered, err)
	}
	return written, nil
}

// Status implements [ServiceRegistry].
func (r *Registry) Status(ctx context.Context, instance registration.Instance) (registration.Status, error) {
	written, err := r.written(instance)
	if err != nil {
		return registration.StatusDown, err
	}
	if written.Status != registration.StatusUp {
		return written.Status, nil
	}
	listed, err := r.List(ctx, written.Service)
	if err != nil {
		return registration.StatusDown, err
	}
	// By address, because some servers make up IDs of their own.
	if at := slices.IndexFunc(listed, func(i registration.Instance) bool { return i.Addr() == written.Addr() }); at >= 0 {
		return listed[at].Status, nil
	}
	if r.traits.HidesOutOfService {
		return registration.StatusOutOfService, nil
	}
	return registration.StatusDown, fmt.Errorf("%s: %s is %w: its record is missing", r.name, keyOf(instance).id, ErrNotRegistered)
}

// SetOutOfService acts as an operator: it takes any process's instance out of
// service, or lifts that mark. The owner's repair does not undo it.
func (r *Registry) SetOutOfService(ctx context.Context, instance registration.Instance, out bool) error {
	return r.call(ctx, "change the status of "+instance.ID, func(ctx context.Context) (err error) {
		operator, ok := r.driver.(Operator)
		if !ok {
			return fmt.Errorf("on this backend only an instance's own process can (%w)", errors.ErrUnsupported)
		}
		if instance.Service, err = r.driverName(instance.Service); err != nil {
			return err
		}
		instance.ID = keyOf(instance).id
		return operator.SetOutOfService(ctx, instance, out)
	})
}

func (r *Registry) keeperOf(instance registration.Instance) *keeper {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.keepers[keyOf(instance)]
}

// startKeeper starts a keeper that waits for the previous one, if any, so that a
// late removal cannot delete the new record. r.mu is held.
func (r *Registry) startKeeper(key instanceKey, previous *keeper) *keeper {
	writer, _ := r.driver.(Writer) // Validate has refused a read-only driver.
	k := newKeeper(r.life, key, writer, r.log)
	r.keepers[key] = k
	r.running.Go(func() {
		if previous != nil {
			<-previous.done
		}
		k.run()
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.keepers[key] == k {
			delete(r.keepers, key)
		}
		close(k.done)
	})
	return k
}
