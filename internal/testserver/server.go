// Package testserver starts real registry servers for tests, on loopback.
//
//	srv := testserver.Etcd(t, testserver.Options{Auth: true})
//	open(srv.URL())
//	srv.Stop()  // an outage
//	srv.Start() // back on the same ports, with its data
//
// Everything ends with the test, and a server's output is shown only if the
// test fails. scripts/install-servers installs the programs. A missing one
// skips the test, or fails it when CI=true.
package testserver

import (
	"net/url"
	"strings"
	"testing"
)

// password is safe to log: it guards only servers that last for one test.
const password = "rollcall-test-password"

// Options says how a server is set up. The zero value is an open, plain-text server.
type Options struct {
	// Auth makes the server demand the credentials in [Server].
	Auth bool
	// TLS makes the server speak only TLS, and demand the client certificate in [Server].
	TLS bool
	// Args are added to the server's command line.
	Args []string
	// Env holds NAME=value pairs that are added to the server's environment.
	Env []string
}

// Server is a running registry server.
type Server struct {
	*Process

	// Scheme is the scheme of the server's registry URL.
	Scheme string
	// Addr is the host and port that clients connect to.
	Addr string
	// Username and Password are an administrator's login. They are empty without [Options.Auth].
	Username, Password string
	// Token is Consul's management token. It is empty without [Options.Auth].
	Token string
	// TLS is a client certificate that the server accepts, and the authority
	// that signed the server's own. It is nil without [Options.TLS].
	TLS *Certificate
}

// URL returns the registry URL, with credentials but no TLS settings.
func (s *Server) URL() string { return s.URLVia(s.Addr) }

// URLVia is [Server.URL] with other addresses, such as a [Proxy]'s.
func (s *Server) URLVia(addrs ...string) string {
	u := url.URL{Scheme: s.Scheme, Host: strings.Join(addrs, ",")}
	if s.Password != "" {
		u.User = url.UserPassword(s.Username, s.Password)
	}
	if s.Token != "" {
		u.RawQuery = url.Values{"token": {s.Token}}.Encode()
	}
	return u.String()
}

// Cluster is several servers that hold the same data. A node is ready only
// with a quorum, so after stopping them all use [Cluster.Start], not the node's.
type Cluster struct {
	// Nodes share their credentials.
	Nodes []*Server
}

const clusterSize = 3

// URL returns the registry URL that names every node.
func (c *Cluster) URL() string {
	var addrs []string
	for _, node := range c.Nodes {
		addrs = append(addrs, node.Addr)
	}
	return c.Nodes[0].URLVia(addrs...)
}

// Start starts the stopped nodes, and returns when all are ready.
func (c *Cluster) Start() {
	for _, node := range c.Nodes {
		node.launch()
	}
	for _, node := range c.Nodes {
		node.awaitReady()
	}
}

// Stop kills every node.
func (c *Cluster) Stop() {
	for _, node := range c.Nodes {
		node.Stop()
	}
}

// Wipe starts the whole cluster again with no data and the same credentials.
func (c *Cluster) Wipe() {
	for _, node := range c.Nodes {
		node.erase()
	}
	c.Start()
}

// certificates returns the server's and the client's, or nil without TLS.
func (o Options) certificates(t testing.TB) (server, client *Certificate) {
	t.Helper()
	if !o.TLS {
		return nil, nil
	}
	ca := NewCA(t)
	return ca.Issue(loopback, "localhost"), ca.Issue()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("testserver: %v", err)
	}
}
