package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	"github.com/rollcall/rollcall/cmd/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/registry"
)

// servers holds what an operator must know of each backend that has a server.
var servers = map[string]struct {
	port  int
	login string
}{
	"nacos":  {8848, "check username and password, and that this user has rights on the namespace's ID"},
	"consul": {8500, "check token (CONSUL_HTTP_TOKEN is not read), and that its policy can read services and nodes"},
	"etcd":   {2379, "check username and password, and that the user's role covers the key prefix"},
	"redis":  {6379, "check username and password, and that the user's ACL allows scripts and channels"},
}

// checkRegistry reports whether the registry can be used.
func (v Visit) checkRegistry(ctx context.Context, member *registry.Registry) bool {
	scheme, listed, _ := strings.Cut(member.String(), "://")
	server, hasServer := servers[scheme]
	addresses, _ := registry.Addresses(strings.Split(listed, ","), server.port)
	var closed []error
	for _, address := range addresses {
		if !hasServer {
			break
		} else if err := connect(ctx, address); err != nil {
			closed = append(closed, err)
		}
	}
	portFix := func(err error) string {
		return connectFix(err, fmt.Sprintf("check the port in the registry's URL (%s's usual one is %d), and that the server runs", scheme, server.port))
	}
	if len(closed) > 0 && len(closed) == len(addresses) {
		v.Fail("registry", fmt.Sprintf("cannot connect to %s: %v", member, errors.Join(closed...)), portFix(closed[0]))
		return false
	}
	for _, err := range closed {
		v.Warn("registry", fmt.Sprintf("one server of %s is out of reach: %v", member, err), portFix(err))
	}

	ctx, cancel := context.WithTimeout(ctx, v.Fleet.Timeout)
	defer cancel()
	switch err := fleet.Reach(ctx, member); {
	case err == nil:
		v.OK("registry", member.String()+" answers, and accepts this client")
		return true
	case errors.Is(err, registry.ErrDenied) && hasServer:
		v.Fail("login", err.Error(), server.login+"; in a URL, write @ / ? & % in a secret as %40 %2F %3F %26 %25")
	case errors.Is(err, registry.ErrDenied):
		v.Fail("login", err.Error(), "give this process the same key or rights as the others")
	default:
		v.Fail("registry", err.Error(), answerFix(scheme, err))
	}
	return false
}

// connectFix says what to do about a connection that failed.
func connectFix(err error, ifRefused string) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "this machine cannot resolve that name: correct it, or use an IP address"
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		return "nothing listens there: " + ifRefused
	}
	return "packets do not arrive: check the address, and the firewalls, network policies and routes on the way"
}

// answerFix goes by the error's text, as gRPC and the registries' clients keep no cause.
func answerFix(scheme string, err error) string {
	server, hasServer := servers[scheme]
	switch text := err.Error(); {
	case strings.Contains(text, "x509:") || strings.Contains(text, "certificate"):
		return "set tls.ca_file to the authority that signed the server, tls.server_name to a name in its certificate, and tls.cert_file if it demands one"
	case scheme == "nacos" && strings.Contains(text, "gRPC port"):
		return "open Nacos's gRPC port, the HTTP port plus 1000, in the firewall, container or load balancer, or set grpc_port; the URL takes the API's port, not the console's"
	case scheme == "gossip":
		return "unless no member has started yet, check the seeds, the cluster's name, and that their port is open for both TCP and UDP"
	case hasServer:
		return fmt.Sprintf("the port is open but gives no usable answer: check that it is %s's client port (usually %d), that tls is set as on the server, and that the cluster has a leader", scheme, server.port)
	}
	return "correct what the message names, in the registry's URL or options"
}
