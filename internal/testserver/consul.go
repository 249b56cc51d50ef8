package testserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

const consulManagementToken = "5f0c1b52-7e57-4a11-9c3d-0123456789ab"

// Consul starts one agent that is also the only server. With [Options.Auth],
// ACLs deny whatever a token does not allow.
func Consul(t testing.TB, opts Options) *Server {
	t.Helper()
	return startConsul(t, opts, 1, 0).Nodes[0]
}

// ConsulCluster starts three agents, all of them servers.
func ConsulCluster(t testing.TB, opts Options) *Cluster {
	t.Helper()
	return startConsul(t, opts, clusterSize, 0)
}

// ConsulAgents starts one server, which is Nodes[0], and that many client agents.
func ConsulAgents(t testing.TB, opts Options, clients int) *Cluster {
	t.Helper()
	return startConsul(t, opts, 1, clients)
}

// ConsulToken returns a new token with these ACL rules, such as
// `service_prefix "" { policy = "read" }`. A wipe forgets it.
func (s *Server) ConsulToken(rules string) string {
	s.t.Helper()
	name := rand.Text()
	policy, err := json.Marshal(map[string]string{"Name": name, "Rules": rules})
	must(s.t, err)
	_, err = s.Request(s.t.Context(), http.MethodPut, "/v1/acl/policy", string(policy))
	must(s.t, err)
	answer, err := s.Request(s.t.Context(), http.MethodPut, "/v1/acl/token", fmt.Sprintf(`{"Policies":[{"Name":%q}]}`, name))
	must(s.t, err)
	var token struct{ SecretID string }
	must(s.t, json.Unmarshal([]byte(answer), &token))
	return token.SecretID
}

func startConsul(t testing.TB, opts Options, servers, clients int) *Cluster {
	t.Helper()
	program := cachedProgram(t, "consul", consulVersion)
	serverCert, clientCert := opts.certificates(t)
	var gossipPorts []int
	for range servers + clients {
		gossipPorts = append(gossipPorts, FreePort(t))
	}

	cluster := &Cluster{}
	for i, gossipPort := range gossipPorts {
		port, node := FreePort(t), fmt.Sprintf("node%d", i)
		s := &Server{Scheme: "consul", Addr: address(port), TLS: clientCert}
		args := []string{
			"agent", "-data-dir=data", "-bind=" + loopback, "-client=" + loopback, "-retry-interval=200ms",
			// A fixed ID lets a wiped agent take its old name back.
			"-node=" + node, fmt.Sprintf("-node-id=00000000-0000-4000-8000-%012d", i+1),
		}
		hcl := func(config string) { args = append(args, "-hcl="+config) }
		hcl("disable_update_check = true, performance { raft_multiplier = 1 }")
		hcl(fmt.Sprintf("ports { serf_lan = %d, server = %d, serf_wan = -1, dns = -1 }", gossipPort, FreePort(t)))
		if i < servers {
			args = append(args, "-server", fmt.Sprintf("-bootstrap-expect=%d", servers))
		}
		// A server also joins the clients: after a wipe, they may take a minute to look for it.
		for j, other := range gossipPorts {
			if j != i && min(i, j) < servers {
				args = append(args, "-retry-join="+address(other))
			}
		}
		if opts.TLS {
			hcl(fmt.Sprintf("ports { http = -1, https = %d }", port))
			hcl(fmt.Sprintf("verify_incoming_https = true, ca_file = %q, cert_file = %q, key_file = %q",
				serverCert.CAFile, serverCert.CertFile, serverCert.KeyFile))
		} else {
			hcl(fmt.Sprintf("ports { http = %d }", port))
		}
		if opts.Auth {
			s.Token = consulManagementToken
			hcl(fmt.Sprintf(`primary_datacenter = "dc1", acl { enabled = true, default_policy = "deny", tokens { master = %q, agent = %[1]q } }`, s.Token))
		}
		s.Process = newProcess(t, Command{
			Path: program, Args: append(args, opts.Args...), Env: opts.Env,
			Ready: func(ctx context.Context) error { return s.consulReady(ctx, node) },
		})
		cluster.Nodes = append(cluster.Nodes, s)
	}
	cluster.Start()
	return cluster
}

func (s *Server) consulReady(ctx context.Context, node string) error {
	if s.Token != "" {
		// This fails until the agent has left the legacy ACL mode that it starts in.
		if _, err := s.Request(ctx, http.MethodGet, "/v1/acl/policies", ""); err != nil {
			return err
		}
	}
	// The leader adds the node's check; its tagged addresses come with the
	// agent's first sync, and no service reaches the catalog before that.
	for path, want := range map[string]string{"/v1/health/node/": `"passing"`, "/v1/catalog/node/": `"lan"`} {
		answer, err := s.Request(ctx, http.MethodGet, path+node+"?consistent", "")
		if err != nil {
			return err
		}
		if !strings.Contains(answer, want) {
			return errors.New("the agent is not yet in the catalog: " + answer)
		}
	}
	return nil
}
