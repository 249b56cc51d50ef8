package consul

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// SetOutOfService implements [registry.Operator] with Consul's maintenance mode,
// which only the agent that holds the instance can set.
func (d *driver) SetOutOfService(ctx context.Context, instance registration.Instance, out bool) error {
	e, err := d.entryOf(ctx, instance)
	if err != nil {
		return err
	}
	a, err := d.holderOf(ctx, e)
	if err != nil {
		return fmt.Errorf("only the agent on node %q can, so add its address to the registry's: %w", e.Node.Node, err)
	}
	if out {
		return a.failed(a.writes.Agent().EnableServiceMaintenanceOpts(e.Service.ID, "Set by an operator, with Rollcall.", local(ctx)))
	}
	return a.failed(a.writes.Agent().DisableServiceMaintenanceOpts(e.Service.ID, local(ctx)))
}

func (d *driver) entryOf(ctx context.Context, instance registration.Instance) (*entry, error) {
	answers, err := d.fetchAll(ctx, instance.Service)
	if err != nil {
		return nil, err
	}
	listed := listingOf(instance.Service, answers, false)
	if e := listed[identity{instance.ID, instance.Host, instance.Port}]; e != nil {
		return e, nil
	}
	var matches []*entry
	for who, e := range listed {
		if who.id == instance.ID || e.qualifiedID() == instance.ID {
			matches = append(matches, e)
		}
	}
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("it is %w", registry.ErrNotRegistered)
	case 1:
		return matches[0], nil
	}
	return nil, fmt.Errorf("%d instances have that ID: name one, such as %q", len(matches), matches[0].qualifiedID())
}

// holderOf looks among the configured agents and then, if there is no token, at the node's own address.
func (d *driver) holderOf(ctx context.Context, e *entry) (*agent, error) {
	for _, a := range d.agents.all {
		if a.confirm(ctx, e) == nil {
			return a, nil
		}
	}
	// Only a living member of the cluster is asked, not any address in the catalog.
	via := d.agents.current.Load()
	host, err := via.memberHost(ctx, e.Node.Node)
	if err != nil {
		return nil, via.failed(err)
	}
	_, port, _ := net.SplitHostPort(via.addr)
	addr := net.JoinHostPort(host, port)
	if d.options.Token.IsSet() { // Anything may listen on that port, and the way there may be in the clear.
		return nil, fmt.Errorf("it may be at %s, but the token goes only to the agents that are named", addr)
	}
	a, err := d.agents.at(addr)
	if err != nil {
		return nil, err
	}
	return a, a.failed(a.confirm(ctx, e))
}

// confirm returns an error unless the agent holds the entry, and not just one with its ID.
func (a *agent) confirm(ctx context.Context, e *entry) error {
	record, err := a.inspect(ctx, e.Service.ID)
	if err != nil {
		return err
	}
	if record.isNamed(e.Service.Service) && record.Service.Address == e.Service.Address && record.Service.Port == e.Service.Port {
		node := record.node()
		if node == "" && e.Service.Address == "" { // Nothing else tells it from its namesakes.
			var self struct{ Config struct{ NodeName string } }
			if _, err := a.writes.Raw().Query("/v1/agent/self", &self, local(ctx)); err != nil {
				return err
			}
			node = self.Config.NodeName
		}
		if node == "" || node == e.Node.Node {
			return nil
		}
	}
	return errors.New("it does not hold the instance")
}
