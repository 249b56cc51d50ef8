package consul

import (
	"cmp"
	"strings"

	"github.com/hashicorp/consul/api"

	"github.com/rollcall/rollcall/registration"
)

// agentCheck is the check that fails when a node's agent is gone.
const agentCheck = "serfHealth"

// entry is the part of an [api.ServiceEntry] that matters here. Long lists decode
// in a fraction of the memory, and it has no pointer that could be nil.
type entry struct {
	Node    node
	Service struct {
		ID, Service, Address string
		Port                 int
		Tags                 []string
		Meta                 map[string]string
		Weights              api.AgentWeights
		ModifyIndex          uint64
	}
	Checks []struct{ CheckID, ServiceID, Status, Output string }
}

type node struct {
	ID, Node, Address string
	CreateIndex       uint64
}

// health is what an entry's checks add up to. The worst counts.
type health uint8

const (
	passing health = iota
	warning
	unchecked // a check is critical only because it has yet to run
	failing
	inMaintenance
	expired   // the owner has stopped renewing its TTL
	agentGone // nothing can renew or run its checks
)

func (e *entry) health() (worst health) {
	for _, check := range e.Checks {
		verdict := failing
		switch id := check.CheckID; {
		case check.Status == api.HealthPassing:
			verdict = passing
		case check.Status == api.HealthWarning:
			verdict = warning
		case id == agentCheck:
			verdict = agentGone
		case id == api.NodeMaint, strings.HasPrefix(id, maintenanceCheck), strings.HasPrefix(id, outOfServiceCheck):
			verdict = inMaintenance
		case strings.HasPrefix(id, downCheck):
		case strings.HasPrefix(check.Output, "TTL expired") && check.ServiceID != "":
			verdict = expired
		case check.Output == "" && e.isOurs() && id == ttlCheck+e.Service.ID:
			verdict = expired // while the agent was stopped
		case check.Output == "":
			verdict = unchecked
		}
		worst = max(worst, verdict)
	}
	return worst
}

// isOurs reports whether Rollcall wrote the record.
func (e *entry) isOurs() bool { return e.Service.Meta[keyService] != "" }

// hasAgent reports whether an agent runs on the entry's node, which one written
// straight into the catalog lacks.
func (e *entry) hasAgent() bool {
	for _, check := range e.Checks {
		if check.CheckID == agentCheck {
			return true
		}
	}
	return e.isOurs()
}

// belongsTo keeps apart two Rollcall services whose names Spring would spell alike.
func (e *entry) belongsTo(service string) bool {
	return !e.isOurs() || strings.EqualFold(e.Service.Service, service) || strings.EqualFold(e.Service.Meta[keyService], service)
}

// identity is the same for the records of one instance on several agents.
type identity struct {
	id, host string
	port     int
}

func (e *entry) identity() identity {
	host := cmp.Or(e.Service.Address, e.Node.Address, e.Node.Node)
	return identity{e.Service.ID, strings.Trim(host, "[]"), e.Service.Port}
}

func (e *entry) isNewerThan(other *entry) bool {
	return cmp.Or(
		cmp.Compare(e.Service.Meta[keyWritten], other.Service.Meta[keyWritten]),
		cmp.Compare(e.Service.ModifyIndex, other.Service.ModifyIndex)) > 0
}

func (e *entry) instance(service string) registration.Instance {
	flat := make(map[string]string, len(e.Service.Meta))
	for _, tag := range e.Service.Tags {
		if key, value, ok := strings.Cut(tag, "="); ok && key != "" {
			flat[key] = value
		}
	}
	for key, value := range e.Service.Meta {
		if key != keyService && key != keyWritten {
			flat[unescapeKey(key)] = value
		}
	}
	who := e.identity()
	instance := registration.Instance{ID: who.id, Service: service, Host: who.host, Port: who.port}.WithFlatMetadata(flat)

	health := e.health()
	if weights := e.Service.Weights; overrules(weights, e.Service.Meta) {
		instance.Weight = registration.WeightOf(float64(weights.Passing))
		if health == warning {
			instance.Weight = registration.WeightOf(float64(weights.Warning))
		}
	}
	switch health {
	case unchecked, failing:
		instance.Status = registration.StatusDown
	case inMaintenance:
		instance.Status = registration.StatusOutOfService
	}
	return instance
}

// overrules reports whether someone chose the native weights: they are not what
// Rollcall derived from the metadata or, in another's record, Consul's default.
func overrules(weights api.AgentWeights, meta map[string]string) bool {
	unchosen := 1
	if meta[keyService] != "" {
		unchosen = nativeWeight(registration.Instance{}.WithFlatMetadata(meta).Weight)
	}
	return weights.Passing > 0 && weights.Passing != unchosen
}

// listing is the entries that callers see, one for each instance.
type listing map[identity]*entry

// add lists the living entries of a service, and of each instance only the newest.
// With resyncing, an entry whose check has yet to run is left to the grace period:
// an agent that restarts fails every check until it has run it.
func (l listing) add(service string, entries []entry, resyncing bool) listing {
	for i := range entries {
		e := &entries[i]
		if health := e.health(); health >= expired || resyncing && health == unchecked || !e.belongsTo(service) {
			continue
		}
		if who := e.identity(); l[who] == nil || e.isNewerThan(l[who]) {
			l[who] = e
		}
	}
	return l
}

// instances gives the node's name to IDs that repeat: Consul keeps them unique on one
// agent only, and Spring's default, such as orders-8080, is the same on every host.
func (l listing) instances(service string) []registration.Instance {
	uses := make(map[string]int, len(l))
	for who := range l {
		uses[who.id]++
	}
	instances := make([]registration.Instance, 0, len(l))
	for who, e := range l {
		instance := e.instance(service)
		if uses[who.id] > 1 {
			instance.ID = e.qualifiedID()
		}
		instances = append(instances, instance)
	}
	return instances
}

func (e *entry) qualifiedID() string { return e.Service.ID + "@" + e.Node.Node }
