package consul_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func hasCheck(e api.ServiceEntry, name, notes string) bool {
	return slices.ContainsFunc(e.Checks, func(c *api.HealthCheck) bool { return c.Name == name && strings.Contains(c.Notes, notes) })
}

// Spring knows the status by the check's name, and with query-passing asks for passing instances.
func ownerOutOfService(t *testing.T, server *testserver.Server) {
	instance := instanceOf("resting", 1)
	owner := started(t, server.URL(), instance)
	must(t, owner.SetStatus(bounded(t), instance, registration.StatusOutOfService))
	storedOn(t, server, "resting?passing")
	if e := storedOn(t, server, "resting", "node0")[0]; !hasCheck(e, "Service Maintenance Mode", "") {
		t.Errorf("the checks are %+v", e.Checks)
	}

	must(t, owner.SetOutOfService(bounded(t), instance, true))
	must(t, owner.SetOutOfService(bounded(t), instance, false))
	lists(t, owner, "resting", as(instance, registration.StatusOutOfService))
	must(t, owner.SetStatus(bounded(t), instance, registration.StatusUp))
	storedOn(t, server, "resting?passing", "node0")
}

func operatorMaintenance(t *testing.T, server *testserver.Server) {
	instance := instanceOf("marked", 1)
	out := as(instance, registration.StatusOutOfService)
	owner := started(t, server.URL(), instance)
	w := watch(t, open(t, server.URL()), "marked")
	put(t, server, "agent/service/maintenance/marked-1?enable=true&reason=disk", "")
	w.sees(out)

	w.always = func(s registry.Snapshot) bool { return s.Len() == 0 || s.Shared()[0].Status != registration.StatusUp }
	must(t, owner.SetStatus(bounded(t), instance, registration.StatusOutOfService))
	must(t, owner.SetStatus(bounded(t), instance, registration.StatusUp))
	must(t, owner.Deregister(bounded(t), instance))
	w.sees()
	must(t, owner.Register(bounded(t), instance))
	w.sees(out)
	put(t, server, "agent/service/deregister/marked-1", "")
	if e := storedOn(t, server, "marked", "node0")[0]; !hasCheck(e, "Service Maintenance Mode", "disk") {
		t.Errorf("after a repair the checks are %+v", e.Checks)
	}

	// Consul's own command lifts the restored mark, for good.
	w.always = nil
	put(t, server, "agent/service/maintenance/marked-1?enable=false", "")
	must(t, owner.Deregister(bounded(t), instance))
	must(t, owner.Register(bounded(t), instance))
	lists(t, owner, "marked", instance)
}

func operatorWeights(t *testing.T, server *testserver.Server) {
	instance := instanceOf("weighed", 1)
	instance.Weight = registration.WeightOf(3)
	owner := started(t, server.URL(), instance)
	w := watch(t, owner, "weighed")
	for _, weight := range []int{6, 1, 3} {
		s := storedOn(t, server, "weighed", "node0")[0].Service
		edit, err := json.Marshal(api.AgentServiceRegistration{
			ID: s.ID, Name: s.Service, Address: s.Address, Port: s.Port, Meta: s.Meta, Weights: &api.AgentWeights{Passing: weight, Warning: 1},
		})
		must(t, err)
		put(t, server, "agent/service/register", string(edit))
		want := instance
		want.Weight = registration.WeightOf(float64(weight))
		w.sees(want)

		must(t, owner.Deregister(bounded(t), instance))
		must(t, owner.Register(bounded(t), instance))
		lists(t, owner, "weighed", want)
	}
	instance.Weight = registration.WeightOf(2) // The operator has handed the weight back.
	must(t, owner.Register(bounded(t), instance))
	w.sees(instance)
}

// Consul has no partial edit, so whoever writes a record without its Meta makes a gray instance look stable.
func overwrittenMetadata(t *testing.T, server *testserver.Server) {
	instance := instanceOf("gray", 1)
	instance.Metadata = map[string]string{"version": "2"}
	owner := started(t, server.URL(), instance)
	put(t, server, "agent/service/maintenance/gray-1?enable=true", "")
	put(t, server, "agent/service/register", `{"ID":"gray-1","Name":"gray","Address":"127.0.1.1","Port":8080,"Weights":{"Passing":6,"Warning":1}}`)
	instance.Weight = registration.WeightOf(6)
	lists(t, owner, "gray", as(instance, registration.StatusOutOfService))
}

func TestMaintenanceIsSetOnTheHolder(t *testing.T) {
	t.Parallel()
	cluster := testserver.ConsulAgents(t, testserver.Options{}, 1)
	first, second := instanceOf("twin", 1), instanceOf("twin", 2)
	first.ID, second.ID = "twin", "twin"
	started(t, cluster.Nodes[0].URL(), first)
	started(t, cluster.Nodes[1].URL(), second)
	first.ID, second.ID = "twin@node0", "twin@node1"
	operator := open(t, cluster.URL())
	lists(t, operator, "twin", first, second)

	if err := open(t, cluster.Nodes[0].URL()).SetOutOfService(bounded(t), second, true); err == nil || !strings.Contains(err.Error(), `"node1"`) {
		t.Errorf("without the holder's address, got %v", err)
	}
	if err := operator.SetOutOfService(bounded(t), instanceOf("twin", 9), true); !errors.Is(err, registry.ErrNotRegistered) {
		t.Errorf("an unknown instance gave %v", err)
	}
	must(t, operator.SetOutOfService(bounded(t), second, true))
	lists(t, operator, "twin", first, as(second, registration.StatusOutOfService))

	put(t, cluster.Nodes[0], "agent/maintenance?enable=true", "")
	must(t, operator.SetOutOfService(bounded(t), second, false))
	lists(t, operator, "twin", as(first, registration.StatusOutOfService), second)
}
