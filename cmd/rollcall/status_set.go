package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollcall/rollcall/adapters/nacos"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// set marks the instance in every registry that has it, and prints what then reads back.
func (c *statusCommand) set(ctx context.Context, out bool) error {
	var marked []registration.Instance
	var failures []error
	for _, member := range c.session.Members() {
		if instance, err := c.mark(ctx, member, out); err == nil {
			marked = append(marked, instance)
		} else if !errors.Is(err, registry.ErrNotRegistered) {
			failures = append(failures, err)
		}
	}
	if err := errors.Join(failures...); err != nil && len(marked) > 0 {
		return failf(exitCode(err), "changed in only %d of the registries: %w", len(marked), err)
	} else if err != nil {
		return err
	}

	instance, all, err := c.readBack(ctx, out, len(marked) > 0)
	if out && len(marked) > 0 && errors.Is(err, registry.ErrNotRegistered) && c.hides() {
		instance, err = marked[0], nil
		instance.Status = registration.StatusOutOfService
	}
	switch {
	case err != nil:
		return err
	case out && instance.Status == registration.StatusUp:
		return failf(exitFailed, "the registry took the change, but still lists %s as UP: look again with rollcall ls", instance.ID)
	case !out && instance.Status != registration.StatusUp:
		return failf(exitFailed, "the operator's mark is lifted, but %s is still %s: its own process or its health check says so", instance.ID, instance.Status)
	case out:
		if !slices.ContainsFunc(all, func(i registration.Instance) bool { return i.Status == registration.StatusUp }) {
			c.notef("warning: no instance of %s is up now, so every call to it fails", c.service)
		}
		back := shellWord(c.service) + " " + shellWord(instance.Addr()) + " up"
		if cluster := instance.Metadata[nacos.ClusterKey]; cluster != "" && c.hides() {
			back += " --cluster " + shellWord(cluster)
		}
		c.notef("to bring it back, with the same --config or --registry: rollcall status %s", back)
	}
	return c.print(instance)
}

func (c *statusCommand) hides() bool {
	return slices.ContainsFunc(c.session.Members(), func(member *registry.Registry) bool { return member.Traits().HidesOutOfService })
}

func (c *statusCommand) mark(ctx context.Context, member *registry.Registry, out bool) (registration.Instance, error) {
	instances, err := c.session.AllIn(ctx, member, c.service)
	if err != nil {
		return registration.Instance{}, err
	}
	instance, err := c.find(instances)
	unlisted, hides := errors.Is(err, registry.ErrNotRegistered), member.Traits().HidesOutOfService
	if err != nil && (!unlisted || out && !hides || hides && instance.ValidateAddress() != nil) {
		return instance, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	instance.Service = c.service
	failure := fleet.Failed(member.SetOutOfService(ctx, instance, out))
	if unlisted && !hides {
		// A mark can outlast its instance, and would meet the next one with that ID.
		if failure == nil {
			c.notef("%s is not listed in %s; any mark on that ID is lifted", instance.ID, member)
		}
		return instance, err
	}
	return instance, failure
}

// readBack waits, for as long as news takes on the backend, until the change shows.
func (c *statusCommand) readBack(ctx context.Context, out, changed bool) (registration.Instance, []registration.Instance, error) {
	end := time.Now().Add(c.session.Traits().Propagation)
	for {
		instance, all, err := c.current(ctx)
		shows := err == nil && out != (instance.Status == registration.StatusUp) || out && errors.Is(err, registry.ErrNotRegistered)
		if shows || !changed || ctx.Err() != nil || time.Now().After(end) {
			return instance, all, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}
