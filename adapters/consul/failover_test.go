package consul_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func TestFailoverBetweenAgents(t *testing.T) {
	t.Parallel()
	cluster := testserver.ConsulAgents(t, testserver.Options{Auth: true}, 1)
	server, agent := cluster.Nodes[0], cluster.Nodes[1]
	token := server.ConsulToken(`service_prefix "" { policy = "read" } service "moving" { policy = "write" } node_prefix "" { policy = "read" }`)
	proxy := testserver.NewProxy(t, agent.Addr)
	url := fmt.Sprintf("consul://%s,%s?token=%s", proxy.Addr, server.Addr, token)

	instance, marked := instanceOf("moving", 1), instanceOf("moving", 2)
	out := as(marked, registration.StatusOutOfService)
	owner := started(t, url, instance)
	must(t, owner.Register(bounded(t), marked))
	storedOn(t, server, "moving", "node1", "node1")
	put(t, agent, "agent/service/maintenance/moving-2?enable=true", "")
	marked.Metadata = map[string]string{"seen": "yes"} // Writing it makes the owner see the mark.
	out.Metadata = marked.Metadata
	must(t, owner.Register(bounded(t), marked))
	w := watch(t, open(t, url), "moving")
	w.sees(instance, out)

	w.always = func(s registry.Snapshot) bool {
		listed := s.Instances()
		return len(listed) > 0 && len(listed) <= 2 && listed[0].Equal(instance) && (len(listed) == 1 || listed[1].Equal(out))
	}
	proxy.Blackhole()
	eventually(t, func() error {
		entries, err := stored(t, server, "moving?filter=Node.Node==node0")
		if err == nil && len(entries) != 2 {
			err = fmt.Errorf("%d instances have moved", len(entries))
		}
		return err
	})
	marked.Metadata = map[string]string{"seen": "again"}
	out.Metadata = marked.Metadata
	w.always = func(s registry.Snapshot) bool { return s.Len() > 0 && s.Len() <= 2 && s.Shared()[0].Equal(instance) }
	must(t, owner.Register(bounded(t), marked))
	w.sees(instance, out)

	// The copies go from the first agent once it can be reached.
	proxy.Cut()
	proxy.Restore()
	eventually(t, func() error {
		services, err := agent.Request(bounded(t), http.MethodGet, "/v1/agent/services", "")
		if err == nil && strings.Contains(services, "moving") {
			err = fmt.Errorf("the first agent still has %s", services)
		}
		return err
	})
	storedOn(t, server, "moving", "node0", "node0")
}

// The instances of an agent that died are most likely serving still.
func TestLossOfAnAgentIsABreak(t *testing.T) {
	t.Parallel()
	cluster := testserver.ConsulAgents(t, testserver.Options{}, 2)
	server := cluster.Nodes[0]
	caller := open(t, server.URL())
	var watchers []*watcher
	for n, service := range []string{"killed", "left"} {
		started(t, cluster.Nodes[n+1].URL(), instanceOf(service, 1))
		watchers = append(watchers, watch(t, caller, service))
		watchers[n].sees(instanceOf(service, 1))
		watchers[n].always = allUp(1)
	}
	leaver := started(t, server.URLVia(cluster.Nodes[1].Addr, server.Addr), instanceOf("leaver", 1))
	storedOn(t, server, "leaver", "node1")

	// Within 3 s of joining, an agent writes all that it has to the catalog, even if it is leaving by then.
	time.Sleep(4 * time.Second)
	put(t, cluster.Nodes[2], "agent/leave", "")
	watchers[1].keeps("left-1")
	if entries, err := stored(t, server, "left"); err != nil || len(entries) > 0 {
		t.Errorf("the agent that left still has %+v, %v", entries, err)
	}
	cluster.Nodes[1].Stop()
	must(t, leaver.Deregister(bounded(t), instanceOf("leaver", 1)))
	storedOn(t, server, "leaver")
	watchers[0].keeps("killed-1")
	lists(t, caller, "killed")
}

func TestClusterLosesANode(t *testing.T) {
	t.Parallel()
	for name, leader := range map[string]bool{"Leader": true, "Member": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := testserver.ConsulCluster(t, testserver.Options{})
			var victim int
			eventually(t, func() error { // There may be an election.
				victim = slices.IndexFunc(cluster.Nodes, func(node *testserver.Server) bool {
					self, err := node.Request(bounded(t), http.MethodGet, "/v1/agent/self", "")
					return err == nil && strings.Contains(self, `"leader":"true"`) == leader
				})
				if victim < 0 {
					return errors.New("no node has the role")
				}
				return nil
			})

			// An owner and a caller on each node.
			var want []registration.Instance
			var watchers []*watcher
			for n := range cluster.Nodes {
				url := cluster.Nodes[0].URLVia(cluster.Nodes[n].Addr, cluster.Nodes[(n+1)%3].Addr, cluster.Nodes[(n+2)%3].Addr)
				want = append(want, instanceOf("pay", n+1))
				started(t, url, want[n])
				watchers = append(watchers, watch(t, open(t, url), "pay"))
			}
			for _, w := range watchers {
				w.sees(want...)
			}
			shortest := make(chan int, len(watchers))
			for _, w := range watchers {
				go func() { shortest <- fewestUpUntil(t, w.updates, "pay-4") }()
			}

			cluster.Nodes[victim].Stop()
			survivor := cluster.Nodes[(victim+1)%3]
			eventually(t, func() error {
				entries, err := stored(t, survivor, fmt.Sprintf("pay?passing&filter=Node.Node!=node%d", victim))
				if err == nil && len(entries) != len(want) {
					err = fmt.Errorf("the survivors hold %d records", len(entries))
				}
				return err
			})
			eventually(t, func() error {
				checks, err := survivor.Request(bounded(t), http.MethodGet, "/v1/health/state/critical", "")
				if err == nil && !strings.Contains(checks, "serfHealth") {
					err = fmt.Errorf("node%d has not been declared dead", victim)
				}
				return err
			})
			late := instanceOf("pay", 4)
			lists(t, started(t, cluster.URL(), late), "pay", append(want, late)...)
			for range watchers {
				if least := <-shortest; least != len(want) {
					t.Errorf("a caller saw %d instances up, want %d", least, len(want))
				}
			}
		})
	}
}

// fewestUpUntil returns the fewest other instances that were up in any list, up to the first that has the ID.
func fewestUpUntil(t *testing.T, updates <-chan registry.Snapshot, id string) int {
	least, ctx := 1<<30, bounded(t)
	for {
		select {
		case s := <-updates:
			up := slices.DeleteFunc(s.Instances(), func(i registration.Instance) bool { return i.Status != registration.StatusUp })
			if slices.ContainsFunc(up, func(i registration.Instance) bool { return i.ID == id }) {
				return min(least, len(up)-1)
			}
			least = min(least, len(up))
		case <-ctx.Done():
			return -1
		}
	}
}

// The agent keeps its copy, and on its own may take minutes to find that the servers have none.
func TestServersLoseWhatTheAgentHas(t *testing.T) {
	t.Parallel()
	cluster := testserver.ConsulAgents(t, testserver.Options{}, 1)
	server, agent := cluster.Nodes[0], cluster.Nodes[1]
	instance := instanceOf("pay", 1)
	writer := writerOf(t, agent.URL())
	must(t, writer.Put(bounded(t), instance))
	eventually(t, func() error { // A new agent may happen to sync first.
		put(t, server, "catalog/deregister", `{"Node":"node1","ServiceID":"pay-1"}`)
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		if err := writer.Hold(ctx, instance); !strings.Contains(fmt.Sprint(err), "servers have lost") {
			return fmt.Errorf("Hold gave %w", err)
		}
		return nil
	})

	started(t, agent.URL(), instance)
	w := watch(t, open(t, agent.URL()), "pay")
	w.sees(instance)
	least := make(chan int, 1)
	go func() { least <- fewestUpUntil(t, w.updates, "pay-2") }()
	server.Wipe()
	storedOn(t, server, "pay?passing", "node1")
	started(t, agent.URL(), instanceOf("pay", 2))
	if <-least != 1 {
		t.Error("the wipe cost a caller the instance")
	}
}

// With its data, an agent comes back with every check failing until it is renewed or run.
func TestRestartLosesNoInstance(t *testing.T) {
	t.Parallel()
	server := testserver.Consul(t, testserver.Options{})
	put(t, server, "agent/service/register", `{"ID":"pay-1","Name":"pay","Address":"127.0.1.1","Port":8080,"Check":{"TTL":"1h"}}`)
	put(t, server, "agent/check/pass/service:pay-1", "")
	// Never renewed, so the agent has no state of it to restore, as with an HTTP check.
	put(t, server, "agent/check/register", `{"ID":"slow","Name":"slow","ServiceID":"pay-1","TTL":"1h","Status":"passing"}`)
	proxy := testserver.NewProxy(t, server.Addr)
	started(t, server.URLVia(proxy.Addr)+"?ttl=4s", instanceOf("pay", 2))
	w := watch(t, open(t, server.URL()), "pay")
	w.sees(instanceOf("pay", 1), instanceOf("pay", 2))

	w.always = allUp(2)
	server.Stop()
	proxy.Cut()
	w.until("the outage", func(s registry.Snapshot) bool { return s.Err != nil })
	time.Sleep(4 * time.Second) // Longer than the TTL.
	server.Start()
	w.keeps("pay-1")
	w.keeps("pay-2")
	proxy.Restore()
	put(t, server, "agent/check/pass/slow", "")
	w.sees(instanceOf("pay", 1), instanceOf("pay", 2))
}
