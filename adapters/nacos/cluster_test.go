package nacos_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"testing"

	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
)

func startRNacosCluster(t *testing.T) (nodes []target) {
	for id := 1; id <= 3; id++ {
		env := []string{fmt.Sprintf("RNACOS_RAFT_NODE_ID=%d", id)}
		if id > 1 {
			env = append(env, fmt.Sprintf("RNACOS_RAFT_JOIN_ADDR=127.0.0.1:%d", nodes[0].grpcPort))
		}
		server := testserver.RNacos(t, testserver.Options{Env: env})
		nodes = append(nodes, target{Server: server, grpcPort: int(netip.MustParseAddrPort(server.Addr).Port()) + 1000})
		awaitMembers(t, nodes) // Of two nodes that join at once, one is forgotten.
	}
	return nodes
}

func awaitMembers(t *testing.T, nodes []target) {
	for _, node := range nodes {
		eventually(t, func() error {
			var metrics struct {
				Config struct{ Members []int } `json:"membership_config"`
			}
			answer, err := node.Request(t.Context(), http.MethodGet, "/nacos/v1/raft/metrics", "")
			return errors.Join(err, json.Unmarshal([]byte(answer), &metrics), unless(len(metrics.Config.Members) == len(nodes), "%s has not joined: %s", node.Addr, answer))
		})
	}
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
