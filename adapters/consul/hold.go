package consul

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

const (
	beatInterval = 1500 * time.Millisecond
	// choreTimeout bounds the work beside a heartbeat, which must not hold up the next.
	choreTimeout = 500 * time.Millisecond
)

var (
	errLost         = errors.New("the record or its check is gone")
	errNotInCatalog = errors.New("the servers have lost the record")
	errNewToken     = errors.New("the token has changed, and the agent needs the new one")
)

// Hold implements [registry.Writer].
func (d *driver) Hold(ctx context.Context, instance registration.Instance) error {
	o := d.ownedOf(instance)
	if o.holder == nil {
		return errLost
	}
	return registry.Every(ctx, min(beatInterval, d.options.TTL/4), func(ctx context.Context) error {
		var verdict error // of an agent that works
		err := d.agents.on(ctx, o.holder, func(a *agent) error {
			err := d.renew(ctx, a, o, instance)
			if errors.Is(err, errLost) {
				verdict, err = err, nil
			}
			return err
		})
		if err != nil {
			o.holderMute = !isRefusal(err) && !errors.Is(ctx.Err(), context.Canceled)
			return err
		}
		if verdict != nil {
			return o.holder.failed(verdict)
		}
		return d.doChores(ctx, o, instance)
	})
}

// renew feeds the TTL check, and reads the record back for an operator's changes.
func (d *driver) renew(ctx context.Context, a *agent, o *owned, instance registration.Instance) error {
	life := d.options.lifeCheck(instance)
	record, err := a.inspect(ctx, instance.ID)
	switch {
	case err != nil:
		return err
	case record.Service == nil || record.check(life.CheckID) == nil:
		return errLost
	case !record.isAt(instance):
		return fmt.Errorf("%w: an instance at %q, port %d, has the same ID", errLost, record.Service.Address, record.Service.Port)
	}
	o.learn(a, record)
	if key := record.alteredKey(instance); key != "" {
		return fmt.Errorf("%w: it was overwritten, and metadata key %q differs", errLost, key)
	}
	if life.TTL == "" {
		return nil
	}
	if err = a.writes.Agent().UpdateTTLOpts(life.CheckID, "", api.HealthPassing, local(ctx)); isMissing(err) {
		return errLost
	}
	return err
}

func (d *driver) doChores(ctx context.Context, o *owned, instance registration.Instance) error {
	if token, err := d.options.Token.Reveal(); err == nil && token != o.token {
		return errNewToken
	}
	ctx, cancel := context.WithTimeout(ctx, choreTimeout)
	defer cancel()
	found, answered := d.lookInCatalog(ctx, o, instance)
	if answered && !found && o.seesNode {
		o.dropped = true
		return errNotInCatalog
	}
	if found || answered && !o.seesNode {
		d.dropCopies(ctx, o, instance)
	}
	return nil
}

// lookInCatalog asks whether the servers have the holder's record. When they lose it,
// the agent may take minutes to notice.
func (d *driver) lookInCatalog(ctx context.Context, o *owned, instance registration.Instance) (found, answered bool) {
	ctx, cancel := context.WithTimeout(ctx, choreTimeout)
	defer cancel()
	query := local(ctx)
	query.AllowStale = true
	query.Filter = fmt.Sprintf("ServiceID == %q or CheckID == %q", instance.ID, agentCheck)
	checks, _, err := o.holder.writes.Health().Node(o.nodes[o.holder], query)
	o.seesNode = o.seesNode || len(checks) > 0
	return slices.ContainsFunc(checks, func(c *api.HealthCheck) bool { return c.ServiceID == instance.ID }), err == nil
}
