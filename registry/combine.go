package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcall/rollcall/registration"
)

// stragglerWait is how long the other registries are waited for once one has answered.
const stragglerWait = 500 * time.Millisecond

// Combined is one or more registries used as one. It registers in every one that can
// be written, discovers from all, and keeps working while any of them is up.
type Combined struct {
	members []*Registry
	mode    CombineMode
	watches *hub
}

var (
	_ ServiceRegistry = (*Combined)(nil)
	_ Discovery       = (*Combined)(nil)
)

// Combine returns the registries as one, which then owns them. Their order is the order of preference.
func Combine(mode CombineMode, first *Registry, others ...*Registry) *Combined {
	c := &Combined{members: append([]*Registry{first}, others...), mode: mode}
	c.watches = newHub(c.startMerging)
	return c
}

// Members returns the registries, in order.
func (c *Combined) Members() []*Registry { return slices.Clone(c.members) }

// String returns the registries' names.
func (c *Combined) String() string {
	names := make([]string, len(c.members))
	for i, member := range c.members {
		names[i] = member.name
	}
	return strings.Join(names, " and ")
}

// ReadOnly reports whether no member can register.
func (c *Combined) ReadOnly() bool { return c.writable()[0].ReadOnly() }

// writable returns the members that can register or, so that it says why not, the first.
func (c *Combined) writable() []*Registry {
	if members := slices.DeleteFunc(c.Members(), (*Registry).ReadOnly); len(members) > 0 {
		return members
	}
	return c.members[:1]
}

// Traits returns what holds for a registration in all members at once.
func (c *Combined) Traits() Traits {
	all := Traits{SameMachine: true}
	for _, member := range c.writable() {
		all.Server = cmp.Or(all.Server, member.traits.Server)
		all.SameMachine = all.SameMachine && member.traits.SameMachine
		all.Propagation = max(all.Propagation, member.traits.Propagation)
	}
	return all
}

// Ping waits until a member answers. Credentials that any member refuses are an error.
func (c *Combined) Ping(ctx context.Context) error {
	return anyOf(ctx, c.members, func(ctx context.Context, i int) error { return c.members[i].Ping(ctx) })
}

// Validate checks, without a call, that every member can store the instance.
func (c *Combined) Validate(instance registration.Instance) error {
	return validateIn(c.writable(), instance)
}

// Register implements [ServiceRegistry]. It succeeds once one member has the record,
// unless another refuses it. A member that is down gets it when it returns.
func (c *Combined) Register(ctx context.Context, instance registration.Instance) error {
	return registerIn(ctx, c.writable(), instance)
}

// Deregister implements [ServiceRegistry].
func (c *Combined) Deregister(ctx context.Context, instance registration.Instance) error {
	return allOf(c.members, func(member *Registry) error { return member.Deregister(ctx, instance) })
}

// SetStatus implements [ServiceRegistry].
func (c *Combined) SetStatus(ctx context.Context, instance registration.Instance, status registration.Status) error {
	members := c.writable()
	return anyOf(ctx, members, func(ctx context.Context, i int) error { return members[i].SetStatus(ctx, instance, status) })
}

// Status implements [ServiceRegistry]. Where members differ, the worse status counts.
func (c *Combined) Status(ctx context.Context, instance registration.Instance) (registration.Status, error) {
	members := c.writable()
	statuses := make([]registration.Status, len(members))
	err := anyOf(ctx, members, func(ctx context.Context, i int) error {
		status, err := members[i].Status(ctx, instance)
		if err == nil {
			statuses[i] = status
		}
		return err
	})
	if err != nil {
		return registration.StatusDown, err
	}
	return slices.Max(statuses), nil
}

// Close implements [ServiceRegistry].
func (c *Combined) Close(ctx context.Context) error {
	return allOf(c.members, func(member *Registry) error { return member.Close(ctx) })
}

// Services implements [Discovery].
func (c *Combined) Services(ctx context.Context) ([]string, error) {
	names := make([][]string, len(c.members))
	err := anyOf(ctx, c.members, func(ctx context.Context, i int) (err error) {
		if names[i], err = c.members[i].Services(ctx); errors.Is(err, errors.ErrUnsupported) && len(names) > 1 {
			return fmt.Errorf("%s cannot list services", c.members[i]) // No reason to fail if another can.
		}
		return err
	})
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(names...)))), err
}

// Instances implements [Discovery].
func (c *Combined) Instances(ctx context.Context, service string) ([]registration.Instance, error) {
	if len(c.members) == 1 {
		return c.members[0].Instances(ctx, service)
	}
	return c.watches.Instances(ctx, service)
}

// Watch implements [Discovery].
func (c *Combined) Watch(ctx context.Context, service string) (<-chan Snapshot, error) {
	if len(c.members) == 1 {
		return c.members[0].Watch(ctx, service)
	}
	return c.watches.Watch(ctx, service)
}

func allOf(members []*Registry, do func(*Registry) error) error {
	errs := make([]error, len(members))
	var running sync.WaitGroup
	for i, member := range members {
		running.Go(func() { errs[i] = do(member) })
	}
	running.Wait()
	return errors.Join(errs...)
}

// anyOf succeeds if do does for one member, and fails for good for none.
func anyOf(ctx context.Context, members []*Registry, do func(ctx context.Context, i int) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan error)
	for i := range members {
		go func() { results <- do(ctx, i) }()
	}
	var failures, refusals []error
	for range members {
		switch err := <-results; {
		case err == nil:
			defer time.AfterFunc(stragglerWait, cancel).Stop()
		case isFinal(err):
			refusals = append(refusals, err)
			cancel()
		default:
			failures = append(failures, err)
		}
	}
	if len(failures) == len(members) {
		return errors.Join(failures...)
	}
	return errors.Join(refusals...)
}
