package gossip

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

var errCutOff = errors.New("this member is cut off from the cluster")

// driver is the node as a registry.
type driver struct{ node *node }

var _ interface {
	registry.Driver
	registry.Watcher
	registry.Writer
	registry.Operator
	registry.Pinger
	registry.Describer
} = (*driver)(nil)

// when waits for a stage of joining, and then runs use with n.mu held.
func (n *node) when(ctx context.Context, stage latch, use func() error) error {
	if !stage.isSet() {
		select {
		case <-stage.Done():
		case <-n.life.Done():
		case <-ctx.Done():
			return fmt.Errorf("still looking for the cluster: %w", ctx.Err())
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.life.Err() != nil || !n.self.isAlive():
		return registry.ErrClosed
	case n.denial != nil:
		return n.denial
	}
	return use()
}

func (d *driver) Traits() registry.Traits {
	// With its own address as the server, instances are advertised on the interface that gossip uses, unless that is a tunnel.
	return registry.Traits{Server: d.node.id.Addr.String(), SameMachine: d.node.plan.loopback, Propagation: time.Second}
}

func (d *driver) Ping(ctx context.Context) error {
	return d.node.when(ctx, d.node.tried, func() error { return nil })
}

func (d *driver) Services(ctx context.Context) (names []string, err error) {
	err = d.node.when(ctx, d.node.ready, func() error {
		names = slices.Collect(maps.Keys(d.node.catalog.services))
		return nil
	})
	return names, err
}

func (d *driver) List(ctx context.Context, service string) (instances []registration.Instance, err error) {
	err = d.node.when(ctx, d.node.ready, func() error {
		instances = d.node.catalog.list(service)
		return nil
	})
	return instances, err
}

func (d *driver) Watch(ctx context.Context, service string, sink registry.Sink) error {
	n := d.node
	var w *watcher
	if err := n.when(ctx, n.ready, func() error { w = n.catalog.watch(service, sink); return nil }); err != nil {
		return err
	}
	select {
	case <-w.broken:
		return errCutOff
	case <-ctx.Done():
		n.mu.Lock()
		defer n.mu.Unlock()
		n.catalog.unwatch(service, w)
		return ctx.Err()
	}
}

func (d *driver) Put(ctx context.Context, instance registration.Instance) error {
	return d.node.when(ctx, d.node.tried, func() error { return d.node.put(instance) })
}

// Hold has nothing to renew: a record lives as long as its member.
func (d *driver) Hold(ctx context.Context, _ registration.Instance) error {
	<-ctx.Done()
	return ctx.Err()
}

func (d *driver) Remove(_ context.Context, instance registration.Instance) error {
	d.node.mu.Lock()
	defer d.node.mu.Unlock()
	d.node.remove(keyOf(instance))
	return nil
}

// SetOutOfService asks the instance's member, which keeps the mark for as long as it runs.
func (d *driver) SetOutOfService(ctx context.Context, instance registration.Instance, out bool) error {
	n := d.node
	unlisted := fmt.Errorf("%s is %w", instance.ID, registry.ErrNotRegistered)
	var owner wire.ID
	err := n.when(ctx, n.ready, func() error {
		best, listed := n.catalog.winner(keyOf(instance))
		if !listed {
			return unlisted
		}
		if owner = best.owner.ID; owner == n.id {
			n.mark(keyOf(instance), out)
		}
		return nil
	})
	if err != nil || owner == n.id {
		return err
	}
	reply, err := n.transport.Exchange(ctx, owner, wire.Message{Kind: wire.Mark, About: owner, Service: instance.Service, Instance: instance.ID, Flag: out})
	if err != nil {
		return fmt.Errorf("its member at %s does not answer: %w", owner.Addr, errors.Join(ctx.Err(), err))
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.merge(reply); !reply.Flag {
		return unlisted
	}
	return nil
}

func (d *driver) Close() error {
	if d.node.life.Err() != nil { // memberlist panics if it is told to leave after it has stopped.
		return nil
	}
	d.node.leave()
	return d.node.stop()
}
