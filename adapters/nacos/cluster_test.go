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

// startRNacosCluster starts over if a node is left out: it asks to join only once, and now and then in vain.
func startRNacosCluster(t *testing.T) (nodes []target) {
	eventually(t, func() (err error) {
		for _, node := range nodes {
			node.Stop()
		}
		// One at a time: of two nodes that join at once, one is forgotten.
		for nodes = nil; len(nodes) < 3 && err == nil; err = awaitMembers(t, nodes) {
			nodes = append(nodes, startRNacosNode(t, nodes))
		}
		return err
	})
	return nodes
}

func startRNacosNode(t *testing.T, earlier []target) target {
	env := []string{fmt.Sprintf("RNACOS_RAFT_NODE_ID=%d", len(earlier)+1)}
	if len(earlier) > 0 {
		env = append(env, fmt.Sprintf("RNACOS_RAFT_JOIN_ADDR=127.0.0.1:%d", earlier[0].grpcPort))
	}
	server := testserver.RNacos(t, testserver.Options{Env: env})
	return target{Server: server, grpcPort: int(netip.MustParseAddrPort(server.Addr).Port()) + 1000}
}

// awaitMembers waits until each node knows of all.
func awaitMembers(t *testing.T, nodes []target) error {
	ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
	defer cancel()
	for _, node := range nodes {
		for {
			var metrics struct {
				Config struct{ Members []int } `json:"membership_config"`
			}
			answer, err := node.Request(ctx, http.MethodGet, "/nacos/v1/raft/metrics", "")
			if err == nil && json.Unmarshal([]byte(answer), &metrics) == nil && len(metrics.Config.Members) == len(nodes) {
				break
			}
			if !deadline.Sleep(ctx, 10*time.Millisecond) {
				err = errors.Join(fmt.Errorf("%s does not know of %d members: %s", node.Addr, len(nodes), answer), err)
				t.Log(err)
				return err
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
