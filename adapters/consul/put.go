package consul

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/hashicorp/consul/api"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registration"
)

// Put implements [registry.Writer]. A record and its checks live on one agent, so
// it stays with that one for as long as it answers.
func (d *driver) Put(ctx context.Context, instance registration.Instance) error {
	o := d.ownedOf(instance)
	first := o.holder
	if first == nil || o.holderMute {
		first = d.agents.current.Load()
	}
	return d.agents.from(ctx, first, func(a *agent) error {
		err := d.putOn(ctx, a, o, instance)
		if err != nil && a == o.holder {
			o.holderMute = !isRefusal(explain(err))
		}
		return err
	})
}

func (d *driver) putOn(ctx context.Context, a *agent, o *owned, instance registration.Instance) error {
	record := d.options.recordOf(instance)
	before, err := a.inspect(ctx, instance.ID)
	if err != nil {
		return err
	}
	if before.isNamed(record.Name) {
		o.learn(a, before)
	} else if before.Service != nil && before.AggregatedStatus != api.HealthCritical {
		return fmt.Errorf("%w: instance ID %q belongs to service %q, and must be unique on an agent",
			registration.ErrInvalid, instance.ID, before.Service.Service)
	}
	// An agent that is leaving still answers, and what it wrote would stay listed, unchecked.
	if o.dropped && before.node() != "" {
		if _, err := a.memberHost(ctx, before.node()); errors.Is(err, errNoMember) {
			o.seesNode = false // An agent always lists itself, so the record is hidden and not lost.
		} else if err != nil {
			return err
		}
	}
	o.restore(record, before)
	if o.token, err = d.options.Token.Reveal(); err != nil {
		return err
	}

	if _, known := o.nodes[a]; !known {
		o.nodes[a] = "" // The request may land even if it fails.
	}
	delete(o.struck, a)
	// A Remove that overtook this request would find nothing, and leave the record listed.
	patient, cancel := deadline.ForWrite(ctx)
	defer cancel()
	// Not ReplaceExistingChecks: that would lift an operator's maintenance.
	err = a.writes.Agent().ServiceRegisterOpts(record, api.ServiceRegisterOpts{}.WithContext(patient))
	if status, ok := errors.AsType[api.StatusError](err); ok && status.Code == http.StatusBadRequest {
		return fmt.Errorf("%w: Consul says %q", registration.ErrInvalid, status.Body)
	} else if err != nil {
		return err
	}
	if err := a.dropOldChecks(ctx, record, before); err != nil {
		return err
	}
	// A check that was there keeps its status, whatever the record says, until it is renewed.
	if err := d.renew(ctx, a, o, instance); err != nil {
		return err
	}
	if o.holder != nil && o.holder != a {
		d.log.Info("moved a registration to another agent", "instance", instance.ID, "from", o.holder.addr, "to", a.addr)
	}
	o.holder, o.holderMute, o.dropped = a, false, false
	d.lookInCatalog(ctx, o, instance)
	return nil
}

// restore adds to a record what the last one had from others. It goes in the same
// request, so that callers never see the instance without it.
func (o *owned) restore(record *api.AgentServiceRegistration, before held) {
	if id := maintenanceCheck + record.ID; o.marks.maintenance && before.check(id) == nil {
		record.Checks = append(record.Checks, standingCheck(id, maintenanceName, o.marks.reason))
	}
	if o.marks.weights != (api.AgentWeights{}) {
		record.Weights = new(o.marks.weights)
	}
	if o.failing {
		record.Checks[0].Status = api.HealthCritical
	}
}

// dropOldChecks removes the owner's checks that the record no longer has.
func (a *agent) dropOldChecks(ctx context.Context, record *api.AgentServiceRegistration, before held) error {
	for _, kind := range []string{ttlCheck, httpCheck, downCheck, outOfServiceCheck} {
		id := kind + record.ID
		if before.check(id) == nil || slices.ContainsFunc(record.Checks, func(c *api.AgentServiceCheck) bool { return c.CheckID == id }) {
			continue
		}
		if err := unlessMissing(a.writes.Agent().CheckDeregisterOpts(id, local(ctx))); err != nil {
			return err
		}
	}
	return nil
}
