package nacos_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
)

// setUpTime is how long a step of a cluster's set-up may take before it counts as lost.
const setUpTime = 10 * time.Second

// startRNacosCluster starts over if a node is left out. Each asks to join, and tells
// its address, only once, and now and then in vain.
func startRNacosCluster(t *testing.T) []target {
	for range 10 {
		nodes, err := formRNacosCluster(t)
		if err == nil {
			return nodes
		}
		t.Log("starting over:", err)
		for _, node := range nodes {
			node.Stop()
		}
	}
	t.Fatal("the cluster never formed")
	return nil
}

func formRNacosCluster(t *testing.T) (nodes []target, err error) {
	for range 3 { // One at a time: of two nodes that join at once, one is forgotten.
		nodes = append(nodes, startRNacosNode(t, nodes))
		if err := awaitAll(t, nodes, "/nacos/v1/raft/metrics", func(v view) int { return len(v.Config.Members) }); err != nil {
			return nodes, err
		}
	}
	// A member may still lack another's address, so see that each hears from all.
	for n, node := range nodes {
		(&scene{t, node, "probe"}).spring().register(host{IP: "127.0.1.1", Port: 1 + n, Weight: 1, Enabled: true, Metadata: texts()})
	}
	return nodes, awaitAll(t, nodes, "/nacos/v1/ns/instance/list?serviceName=probe", func(v view) int { return len(v.Hosts) })
}

func startRNacosNode(t *testing.T, earlier []target) target {
	env := []string{fmt.Sprintf("RNACOS_RAFT_NODE_ID=%d", len(earlier)+1)}
	if len(earlier) > 0 {
		env = append(env, fmt.Sprintf("RNACOS_RAFT_JOIN_ADDR=127.0.0.1:%d", earlier[0].grpcPort))
	}
	server := testserver.RNacos(t, testserver.Options{Env: env})
	return target{Server: server, grpcPort: int(netip.MustParseAddrPort(server.Addr).Port()) + 1000}
}

// view is a node's answer about the cluster's members, or about a service.
type view struct {
	Config struct{ Members []int } `json:"membership_config"`
	Hosts  []json.RawMessage
}

// awaitAll waits until each node's answer counts one for every node.
func awaitAll(t *testing.T, nodes []target, path string, count func(view) int) error {
	ctx, cancel := context.WithTimeout(t.Context(), setUpTime)
	defer cancel()
	for _, node := range nodes {
		for {
			var got view
			answer, err := node.Request(ctx, http.MethodGet, path, "")
			if err == nil && json.Unmarshal([]byte(answer), &got) == nil && count(got) == len(nodes) {
				break
			}
			if !deadline.Sleep(ctx, 25*time.Millisecond) {
				return errors.Join(fmt.Errorf("%s%s does not show %d nodes: %s", node.Addr, path, len(nodes), answer), err)
			}
		}
	}
	return nil
}

// Each node keeps metadata of its own for an address, and one of them makes the edits.
func TestRNacosCluster(t *testing.T) {
	t.Parallel()
	nodes := startRNacosCluster(t)
	cases := map[string]func(*scene){}
	for i := range 6 {
		// On each node, and then on the same node or on the next.
		cases[fmt.Sprint("RestartInPlace", i)] = func(s *scene) {
			var watchers []*watcher
			for _, node := range nodes {
				watchers = append(watchers, s.watch(s.open(node.URL()), s.service))
			}
			allSee := func(want ...registration.Instance) {
				s.Helper()
				for _, w := range watchers {
					w.sees(want...)
				}
			}
			for version := range 2 {
				instance := s.instance(1, "version", fmt.Sprint(version))
				before := make([]int, len(watchers))
				for n, w := range watchers {
					before[n] = len(w.history())
				}
				owner := s.open(nodes[(i+version*(i/3))%3].URL())
				must(s.T, owner.Register(s.ctx(), instance))
				allSee(instance)
				for n, w := range watchers {
					w.sawOnly(before[n], instance)
				}
				instance.Metadata["live"] = "yes"
				must(s.T, owner.Register(s.ctx(), instance))
				allSee(instance)
				must(s.T, owner.Close(s.ctx()))
				allSee()
			}
		}
	}
	together(t, nodes[0], cases)
}
