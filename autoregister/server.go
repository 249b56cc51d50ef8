package autoregister

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registration"
)

// Server is one of the process's servers. [HTTP] makes one of an *http.Server.
type Server interface {
	// Endpoint waits until the server listens, and says where.
	Endpoint(ctx context.Context) (Endpoint, error)
}

// Endpoint is where a [Server] listens.
type Endpoint struct {
	// PortName is empty for the main server, or a name such as registration.PortGRPC.
	// Without a main server, the first one's port is the main port too.
	PortName string
	// Addr is the bound address. It is zero for a listener that is not TCP.
	Addr netip.AddrPort
	// Secure says that the server serves TLS.
	Secure bool
	// Stopped, if set, reports whether the server has stopped listening. The instance is not offered meanwhile.
	Stopped func() bool
}

// ErrNoServer means that there is a service to register, but no port.
var ErrNoServer = errors.New("there is no server to register")

// bind joins the servers' endpoints. Without a main one, it waits for advertise.port.
func (a *AutoServiceRegistration) bind(ctx context.Context, endpoints []Endpoint) (registration.Binding, error) {
	traits := a.registry.Traits()
	binding := registration.Binding{Ports: map[string]int{}, Toward: traits.Server, SameMachine: traits.SameMachine}
	hasMain := false
	for i, endpoint := range endpoints {
		if i > 0 && endpoint.Secure != binding.Secure && a.identity.Advertise.Secure == nil {
			return binding, fmt.Errorf("%w: one server serves TLS and another does not, but an instance is secure on all its ports or on none: "+
				"give both the same, or set advertise.secure", registration.ErrInvalid)
		}
		if endpoint.PortName == "" && hasMain && endpoint.Addr != binding.Addr {
			return binding, fmt.Errorf("%w: the servers on %s and %s would both have the main port: "+
				"watch only the one that peers call, and put the other in advertise.ports", registration.ErrInvalid, binding.Addr, endpoint.Addr)
		}
		if endpoint.PortName != "" {
			binding.Ports[endpoint.PortName] = int(endpoint.Addr.Port())
		}
		if endpoint.PortName == "" || i == 0 {
			binding.Addr, binding.Secure, hasMain = endpoint.Addr, endpoint.Secure, endpoint.PortName == ""
		}
	}
	binding.NoHTTP = !hasMain && a.identity.Advertise.Port == 0
	var err error
	switch hasPort := a.identity.Advertise.Port != 0; {
	case hasPort && !hasMain:
		binding.Secure = false // That was another server's.
		binding.Addr, err = a.awaitPort(ctx, binding)
	case !hasPort && !binding.Addr.IsValid():
		err = fmt.Errorf("%w for the service %s: provide an *http.Server that listens on TCP, add rollcall.HTTPServer(), "+
			"set advertise.port if a framework runs the server, or set register: false", ErrNoServer, a.identity.Service)
	}
	return binding, err
}

// awaitPort waits until a server that Rollcall cannot see accepts connections on
// advertise.port, and returns the address at which it does.
func (a *AutoServiceRegistration) awaitPort(ctx context.Context, binding registration.Binding) (netip.AddrPort, error) {
	advertise := a.identity.Advertise
	host, _, err := registration.ChooseHost(ctx, registration.HostQuery{Advertise: advertise, Toward: binding.Toward, SameMachine: binding.SameMachine})
	if err != nil {
		return netip.AddrPort{}, err
	}
	accepts := func(host string) bool {
		dialer := net.Dialer{Timeout: time.Second}
		conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(advertise.Port)))
		return err == nil && conn.Close() == nil
	}
	for {
		// Loopback is asked first: a server that starts between the two is then not taken for a private one.
		onLoopback := accepts("127.0.0.1")
		if onLoopback && advertise.Host != "" || accepts(host) {
			return netip.AddrPortFrom(netip.IPv6Unspecified(), uint16(advertise.Port)), nil
		} else if onLoopback {
			return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(advertise.Port)), nil
		}
		if !deadline.Sleep(ctx, 25*time.Millisecond) {
			return netip.AddrPort{}, fmt.Errorf("nothing accepts connections on advertise.port, %d "+
				"(for a gRPC server behind NAT, set advertise.ports.grpc in its place): %w", advertise.Port, ctx.Err())
		}
	}
}
