package consul

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"

	"github.com/rollcall/rollcall/registration"
)

type ownedKey struct{ service, id string }

// owned is what the driver knows of a record that it writes. Calls for one
// instance never overlap, so it needs no lock.
type owned struct {
	holder     *agent            // took the last Put that succeeded
	holderMute bool              // and has failed to answer since
	nodes      map[*agent]string // every agent that may have a copy, and its node's name if known
	struck     map[*agent]bool   // those whose copy was deleted from the catalog
	token      string            // which the holder keeps, to sync the record with
	seesNode   bool              // the token has read the node in the catalog, so it can tell when the record is not there
	dropped    bool              // the catalog has lost it since the last Put that succeeded
	failing    bool              // its HTTP check
	marks      marks
}

// marks are an operator's changes. Consul deletes them with the record, so the
// driver remembers them and writes them with the next.
type marks struct {
	maintenance bool
	reason      string
	weights     api.AgentWeights // zero unless changed
}

func newOwned(kept marks) *owned {
	return &owned{nodes: map[*agent]string{}, struck: map[*agent]bool{}, marks: kept}
}

func (d *driver) ownedOf(instance registration.Instance) *owned {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := ownedKey{instance.Service, instance.ID}
	if d.owned[key] == nil {
		d.owned[key] = newOwned(marks{})
	}
	return d.owned[key]
}

// forget drops all but an operator's marks.
func (d *driver) forget(instance registration.Instance, kept marks) {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := ownedKey{instance.Service, instance.ID}
	if delete(d.owned, key); kept != (marks{}) {
		d.owned[key] = newOwned(kept)
	}
}

// held is a record as the agent that holds it has it. The zero value is no record.
type held api.AgentServiceChecksInfo

func (a *agent) inspect(ctx context.Context, id string) (held, error) {
	_, info, err := a.writes.Agent().AgentHealthServiceByIDOpts(id, local(ctx))
	if err != nil || info == nil {
		return held{}, unlessMissing(err)
	}
	return held(*info), nil
}

func (h held) check(id string) *api.HealthCheck {
	if at := slices.IndexFunc(h.Checks, func(c *api.HealthCheck) bool { return c.CheckID == id }); at >= 0 {
		return h.Checks[at]
	}
	return nil
}

// node returns the name of the agent's node, if the record has a check that tells.
func (h held) node() string {
	if len(h.Checks) == 0 {
		return ""
	}
	return h.Checks[0].Node
}

func (h held) isNamed(name string) bool {
	return h.Service != nil && strings.EqualFold(h.Service.Service, name)
}

func (h held) isAt(instance registration.Instance) bool {
	return h.Service != nil && h.Service.Address == instance.Host && h.Service.Port == instance.Port
}

// alteredKey names a key of the instance's that the record has lost or changed, or is "".
// The weight's keys do not count, as an operator may set them.
func (h held) alteredKey(instance registration.Instance) string {
	instance.Weight = registration.WeightOf(1)
	for key, want := range instance.FlatMetadata() {
		if got, ok := h.Service.Meta[escapeKey(key)]; !ok || got != want {
			return key
		}
	}
	return ""
}

// marks returns an operator's changes. With own, the record is this process's even if its Meta is gone.
func (h held) marks(own bool) (m marks) {
	if check := h.check(maintenanceCheck + h.Service.ID); check != nil {
		m.maintenance, m.reason = true, check.Notes
	}
	if (own || h.Service.Meta[keyService] != "") && overrules(h.Service.Weights, h.Service.Meta) {
		m.weights = h.Service.Weights
	}
	return m
}

// learn takes note of the instance's record on an agent. Only the holder's can show
// that a mark was lifted, and only if it is not caught halfway through being deleted.
func (o *owned) learn(a *agent, record held) {
	if record.node() == "" {
		return
	}
	o.nodes[a] = record.node()
	found := record.marks(a == o.holder)
	if a == o.holder {
		check := record.check(httpCheck + record.Service.ID)
		o.marks, o.failing = found, check != nil && check.Status == api.HealthCritical
		return
	}
	if found.maintenance {
		o.marks.maintenance, o.marks.reason = true, found.reason
	}
	if o.marks.weights == (api.AgentWeights{}) {
		o.marks.weights = found.weights
	}
}
