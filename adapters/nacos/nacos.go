// Package nacos registers and discovers instances in Nacos: Alibaba's server
// from 2.x on, and r-nacos. Its records are those of Spring Cloud Alibaba.
//
//	registry: nacos://user:password@nacos-1:8848,nacos-2:8848?namespace=dev
//
// Of nacos-sdk-go it imports only the generated gRPC stubs, and owns the
// connection itself. Every higher layer of that SDK has a data race when it
// reconnects, takes no context, and logs through a global logger, access token
// included. Its naming client also shows refused credentials as an empty list,
// writes files beside the program, and accepts instance lists on an open UDP port.
package nacos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/connection"
)

// Backend opens nacos:// URLs. docs/backends/nacos.md lists the options.
var Backend = registry.NewBackend("nacos", options{
	Namespace: "public", Group: "DEFAULT_GROUP", Path: "/nacos", MaxMetadata: 1024,
}, open)

// ClusterKey is the metadata key that holds an instance's cluster, unless that is
// DEFAULT. An instance that is registered with this key joins that cluster.
const ClusterKey = "nacos.cluster"

const (
	defaultPort    = 8848
	grpcPortOffset = 1000
	defaultCluster = "DEFAULT"
)

// options are the backend's settings, from the URL, the file or the environment.
type options struct {
	// Servers are the nodes of one Nacos, each as host and HTTP port; 8848 if left out.
	Servers []string `yaml:"servers"`
	// GRPCPort is the servers' gRPC port, where that is not the HTTP port plus 1000.
	GRPCPort int `yaml:"grpc_port"`
	// Path is the servers' context path; /nacos by default.
	Path string `yaml:"path"`
	// Namespace is the namespace's ID, not its name; public by default.
	Namespace string `yaml:"namespace"`
	// Group is where to register, and to look for a service that names no group.
	Group string `yaml:"group"`
	// Cluster is the cluster that this process is in. Discovery spans all clusters.
	Cluster string `yaml:"cluster"`
	// Username is the account to log in with, if the server demands one.
	Username string `yaml:"username"`
	// Password goes with Username.
	Password registry.Secret `yaml:"password"`
	// TLS applies to both ports.
	TLS registry.TLS `yaml:"tls"`
	// PlainHTTP is for servers with TLS on the gRPC port alone. The password then travels in the clear.
	PlainHTTP bool `yaml:"plain_http"`
	// MaxMetadata is how many characters of metadata the server takes for one instance; 1024 by default.
	MaxMetadata int `yaml:"max_metadata"`
}

// The names that Alibaba's server accepts.
var (
	namespacePattern = regexp.MustCompile(`^[\w-]{1,64}$`)
	groupPattern     = regexp.MustCompile(`^[\w.:-]{1,128}$`)
	clusterPattern   = regexp.MustCompile(`^[0-9A-Za-z-]{1,64}$`)
)

// Validate checks the settings, without a call.
func (o options) Validate() error {
	switch {
	case !namespacePattern.MatchString(o.Namespace):
		return fmt.Errorf("namespace: %.80q is not a namespace's ID: up to 64 letters, digits, _ and -", o.Namespace)
	case !groupPattern.MatchString(o.Group):
		return fmt.Errorf("group: %.80q is not up to 128 letters, digits, dots, colons, _ and -", o.Group)
	case !clusterPattern.MatchString(cmp.Or(o.Cluster, defaultCluster)):
		return fmt.Errorf("cluster: %.80q is not up to 64 letters, digits and dashes", o.Cluster)
	case strings.ContainsAny(o.Path, "?#% "):
		return fmt.Errorf("path: %.80q is not a context path such as /nacos", o.Path)
	case (o.Username != "") != o.Password.IsSet():
		return errors.New("username and password go together")
	case o.MaxMetadata < 1:
		return fmt.Errorf("max_metadata: %d is not a positive number", o.MaxMetadata)
	}
	_, err := o.servers()
	return err
}

// server is one node's two addresses.
type server struct{ http, grpc string }

func (o options) servers() ([]server, error) {
	addresses, err := registry.Addresses(o.Servers, defaultPort)
	if err != nil {
		return nil, err
	}
	servers := make([]server, len(addresses))
	for i, address := range addresses {
		host, portText, _ := net.SplitHostPort(address)
		httpPort, _ := strconv.Atoi(portText)
		port := cmp.Or(o.GRPCPort, httpPort+grpcPortOffset)
		if port < 1 || port > 65535 {
			return nil, fmt.Errorf("grpc_port: %d is not from 1 to 65535 (unset, it is the HTTP port plus %d)", port, grpcPortOffset)
		}
		servers[i] = server{address, net.JoinHostPort(host, strconv.Itoa(port))}
	}
	return servers, nil
}

func open(_ context.Context, options options, log *slog.Logger) (registry.Driver, error) {
	servers, err := options.servers()
	if err != nil {
		return nil, err
	}
	dialer, addresses := newDialer(options, servers), make([]string, len(servers))
	for i, s := range servers {
		addresses[i] = s.http
	}
	return &driver{
		options: options, log: log, dialer: dialer, server: addresses[0], reader: connection.NewLink(addresses, dialer.connect(false)),
		claims: map[claimKey]*claim{}, parked: map[claimKey]marks{},
	}, nil
}
