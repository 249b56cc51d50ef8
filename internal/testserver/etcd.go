package testserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// Etcd starts one etcd server. With [Options.Auth] the user is root.
func Etcd(t testing.TB, opts Options) *Server {
	t.Helper()
	return startEtcd(t, opts, 1).Nodes[0]
}

// EtcdCluster starts three etcd servers. A member that has lost its data
// cannot rejoin, so wipe the cluster, not a node.
func EtcdCluster(t testing.TB, opts Options) *Cluster {
	t.Helper()
	return startEtcd(t, opts, clusterSize)
}

func startEtcd(t testing.TB, opts Options, size int) *Cluster {
	t.Helper()
	program := cachedProgram(t, "etcd", etcdVersion)
	serverCert, clientCert := opts.certificates(t)
	var peerURLs, members []string
	for i := range size {
		peerURLs = append(peerURLs, "http://"+FreeAddr(t))
		members = append(members, fmt.Sprintf("node%d=%s", i, peerURLs[i]))
	}

	cluster := &Cluster{}
	for i, peerURL := range peerURLs {
		s := &Server{Scheme: "etcd", Addr: FreeAddr(t), TLS: clientCert}
		if opts.Auth {
			s.Username, s.Password = "root", password
		}
		args := []string{
			fmt.Sprintf("--name=node%d", i), "--data-dir=data",
			"--listen-peer-urls=" + peerURL, "--initial-advertise-peer-urls=" + peerURL,
			"--initial-cluster=" + strings.Join(members, ","),
			"--unsafe-no-fsync", "--bcrypt-cost=4", "--log-level=warn",
		}
		clientURL := "http://" + s.Addr
		if opts.TLS {
			clientURL = "https://" + s.Addr
			args = append(args, "--client-cert-auth", "--trusted-ca-file="+serverCert.CAFile,
				"--cert-file="+serverCert.CertFile, "--key-file="+serverCert.KeyFile)
		}
		args = append(args, "--listen-client-urls="+clientURL, "--advertise-client-urls="+clientURL)
		s.Process = newProcess(t, Command{Path: program, Args: append(args, opts.Args...), Env: opts.Env, Ready: s.etcdReady})
		cluster.Nodes = append(cluster.Nodes, s)
	}
	cluster.Start()
	return cluster
}

func (s *Server) etcdReady(ctx context.Context) error {
	if _, err := s.Request(ctx, http.MethodGet, "/health", ""); err != nil || s.Password == "" {
		return err
	}
	post := func(path, body string) error {
		_, err := s.Request(ctx, http.MethodPost, "/v3/auth/"+path, body)
		return err
	}
	login := fmt.Sprintf(`{"name":%q,"password":%q}`, s.Username, s.Password)
	if post("authenticate", login) == nil {
		return nil
	}
	// A step that an earlier try completed fails now, so only the login decides.
	setup := errors.Join(
		post("user/add", login),
		post("role/add", `{"name":"root"}`),
		post("user/grant", `{"user":"root","role":"root"}`),
		post("enable", "{}"),
	)
	if err := post("authenticate", login); err != nil {
		return errors.Join(err, setup)
	}
	return nil
}
