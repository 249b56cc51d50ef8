package nacos

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry/connection"
)

var errNotPut = errors.New("the instance was never written")

// lane is a connection that carries registrations. Alibaba's server keeps one instance
// of a service for each connection, so a second instance takes a second lane.
type lane struct {
	*connection.Link[*session]
	services map[string]struct{} // guarded by driver.mu
}

type claimKey struct{ service, id string }

// claim is one instance of this process. Calls for it never overlap, so it needs no lock.
type claim struct {
	service service
	lane    *lane
	log     *slog.Logger
	session *session // that the last Put used
	listed  *record  // what that session holds; nil for nothing

	notedWeights [2]float64 // as last logged

	// On Alibaba's server:
	instance registration.Instance // as last put
	stamp    stamp
	checked  metadata // the last that read back unchanged
	admitted bool     // it has been through its trial
	away     bool     // it has left the list until it changes

	// On r-nacos:
	marks marks // to restore, while the instance has no record
}

func (d *driver) Put(ctx context.Context, instance registration.Instance) error {
	c := d.claim(instance)
	s, err := c.lane.Get(ctx)
	if err != nil {
		return err
	}
	if s != c.session {
		c.session, c.listed = s, nil
	}
	if s.rNacos {
		return c.putOnRNacos(ctx, d.recordOf(instance))
	}
	return c.putOnAlibaba(ctx, instance, d.recordOf(instance))
}

// Hold has nothing to renew: the record lasts as long as the session.
func (d *driver) Hold(ctx context.Context, instance registration.Instance) error {
	c := d.claim(instance)
	if c.session == nil {
		return errNotPut
	}
	if !c.session.rNacos {
		if err := c.supervise(ctx); err != nil {
			return err
		}
	}
	select {
	case <-c.session.life.Done():
		return context.Cause(c.session.life)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *driver) Remove(ctx context.Context, instance registration.Instance) error {
	c := d.claim(instance)
	defer d.release(instance, c)
	if c.listed != nil && c.session.rNacos && c.session.life.Err() == nil {
		c.saveMarks(ctx, *c.listed)
	}
	return c.withdraw(ctx)
}

func (c *claim) register(ctx context.Context, r record) error {
	_, err := c.session.change(ctx, "InstanceRequest", request{service: c.service, Type: "registerInstance", Instance: &r})
	if err == nil {
		c.listed = &r
	}
	return err
}

func (c *claim) noteWeight(shown, own float64) {
	if !sameWeight(shown, own) && c.notedWeights != [2]float64{shown, own} {
		c.notedWeights = [2]float64{shown, own}
		c.log.Info("the weight from an operator's edit in Nacos stands in place of the instance's own", "weight", shown, "own", own)
	}
}

// withdraw removes the record, if need be by ending the session.
func (c *claim) withdraw(ctx context.Context) error {
	listed := c.listed
	c.listed = nil
	if listed == nil || c.session.life.Err() != nil {
		return nil
	}
	_, err := c.session.change(ctx, "InstanceRequest", request{service: c.service, Type: "deregisterInstance", Instance: listed})
	if err != nil {
		c.session.fail(err)
	}
	return err
}

// claim returns the instance's claim, which it gives a lane if it is new.
func (d *driver) claim(instance registration.Instance) *claim {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := claimKey{instance.Service, instance.ID}
	if c := d.claims[key]; c != nil {
		return c
	}
	free := slices.IndexFunc(d.lanes, func(l *lane) bool {
		_, taken := l.services[instance.Service]
		return !taken
	})
	if free < 0 {
		free = len(d.lanes)
		nowhereElse := len(d.dialer.servers) == 1
		d.lanes = append(d.lanes, &lane{d.reader.Sibling(d.dialer.connect(nowhereElse)), map[string]struct{}{}})
	}
	c := &claim{
		service: d.locate(instance.Service), lane: d.lanes[free], marks: d.parked[key],
		log: d.log.With("service", instance.Service, "instance", instance.ID),
	}
	c.lane.services[instance.Service] = struct{}{}
	d.claims[key] = c
	delete(d.parked, key)
	return c
}

// release frees the claim, and closes its lane if that is left empty.
func (d *driver) release(instance registration.Instance, c *claim) {
	d.mu.Lock()
	key := claimKey{instance.Service, instance.ID}
	delete(d.claims, key)
	if c.marks != (marks{}) {
		d.parked[key] = c.marks
	}
	delete(c.lane.services, instance.Service)
	empty := len(c.lane.services) == 0
	if empty {
		d.lanes = slices.DeleteFunc(d.lanes, func(l *lane) bool { return l == c.lane })
	}
	d.mu.Unlock()
	if empty {
		c.lane.Close()
	}
}
