package consul

import (
	"context"
	"sync"

	"github.com/hashicorp/consul/api"

	"github.com/rollcall/rollcall/registration"
)

// Remove implements [registry.Writer]. Only the holder's failure is an error: a
// copy on an agent that failed earlier is beyond help, and expires.
func (d *driver) Remove(ctx context.Context, instance registration.Instance) error {
	o := d.ownedOf(instance)
	defer func() { d.forget(instance, o.marks) }()

	var (
		removals sync.WaitGroup
		last     held
		failure  error
	)
	for a, node := range o.nodes {
		removals.Go(func() {
			record, err := d.removeFrom(ctx, a, instance)
			struck := func(via *agent) error { return via.strike(ctx, node, instance.ID) }
			if err != nil && node != "" && len(d.agents.all) > 1 && d.agents.from(ctx, d.agents.after(a), struck) == nil {
				err = nil
			}
			if a == o.holder {
				last, failure = record, a.failed(err)
			}
		})
	}
	removals.Wait()
	o.learn(o.holder, last)
	return failure
}

// removeFrom deletes the instance's record on an agent, and returns it. A record
// that another instance has written under the same ID stays.
func (d *driver) removeFrom(ctx context.Context, a *agent, instance registration.Instance) (held, error) {
	record, err := a.inspect(ctx, instance.ID)
	if err != nil || !record.isAt(instance) || !record.isNamed(d.options.storedName(instance.Service)) {
		return held{}, err
	}
	return record, unlessMissing(a.writes.Agent().ServiceDeregisterOpts(instance.ID, local(ctx)))
}

// strike deletes from the catalog the record of an agent that cannot be asked to.
// Should that agent write it back, its TTL runs out.
func (a *agent) strike(ctx context.Context, node, id string) error {
	record := &api.CatalogDeregistration{Node: node, ServiceID: id}
	_, err := a.writes.Catalog().Deregister(record, new(api.WriteOptions).WithContext(ctx))
	return unlessMissing(err)
}

// dropCopies deletes the records that a move left behind. Rollcall's callers look
// past them, but Spring's would give the instance a double share.
func (d *driver) dropCopies(ctx context.Context, o *owned, instance registration.Instance) {
	home := o.nodes[o.holder] // An agent on this node is the holder, under another address.
	for a, node := range o.nodes {
		if node != home && node != "" && !o.struck[a] {
			o.struck[a] = o.holder.strike(ctx, node, instance.ID) == nil
		}
	}
	for a := range o.nodes {
		if a == o.holder {
			continue
		}
		record, err := a.inspect(ctx, instance.ID)
		if err == nil && record.node() != home {
			_, err = d.removeFrom(ctx, a, instance)
		}
		if err == nil {
			delete(o.nodes, a)
		}
	}
}
