package registration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path"
	"slices"
	"time"
)

// HostQuery is what is known when choosing the host to advertise.
type HostQuery struct {
	// Advertise holds the user's settings.
	Advertise Advertise
	// Bound is the address that the server listens on, if known.
	Bound netip.Addr
	// Toward is the host:port of a registry server, if there is one. Nothing is sent to it.
	Toward string
	// TowardPeer says that Toward must connect back, so the route to it counts even through a tunnel.
	TowardPeer bool
	// SameMachine says that every peer is on this machine.
	SameMachine bool
}

// ChooseHost returns the host at which peers can reach this process, and why. In
// order: the configured host; the bound address, if it is specific; an address in
// a preferred network; loopback, if all peers are on this machine; the address
// that the route to the registry starts from; the first interface that is no
// container bridge or tunnel.
func ChooseHost(ctx context.Context, query HostQuery) (host, reason string, err error) {
	if query.Advertise.Host != "" {
		return query.Advertise.Host, "advertise.host is set", nil
	}
	if bound := query.Bound.Unmap(); bound.IsValid() && !bound.IsUnspecified() {
		return bound.String(), "the server listens on this address only", nil
	}
	if query.SameMachine && len(query.Advertise.PreferredNetworks) == 0 {
		return "127.0.0.1", "every peer is on this machine", nil
	}
	candidates, err := machineAddresses()
	if err != nil {
		return "", "", fmt.Errorf("cannot list the network interfaces, so set advertise.host: %w", err)
	}
	chosen, reason, err := query.choose(candidates, routeSource(ctx, query.Toward))
	return chosen.String(), reason, err
}

// candidate is an address of an interface that is up.
type candidate struct {
	name  string
	index int
	flags net.Flags
	addr  netip.Addr
}

// virtualInterfaces are container bridges, virtual machines' networks and tunnels.
var virtualInterfaces = [...]string{
	"docker*", "br-*", "veth*", "cni*", "cbr*", "podman*", "flannel*", "cali*", "cilium*", "weave*", "kube-*", "nodelocaldns",
	"lxc*", "lxd*", "virbr*", "vmnet*", "vboxnet*", "bridge1[0-9][0-9]", "vEthernet (*", "VMware*", "VirtualBox*",
	"tun*", "tap*", "utun*", "wg*", "tailscale*", "zt*", "ppp*", "ipsec*", "vxlan*", "dummy*",
}

func (c candidate) virtual() bool {
	return c.flags&net.FlagPointToPoint != 0 || matchesAny(virtualInterfaces[:], c.name)
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // Advertise.Validate has checked the pattern.
		return matches
	})
}

func (q HostQuery) choose(candidates []candidate, route netip.Addr) (netip.Addr, string, error) {
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool {
		return c.addr.IsLinkLocalUnicast() || q.Bound.Is4() && !c.addr.Is4() || matchesAny(q.Advertise.IgnoredInterfaces, c.name)
	})
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.addr.BitLen(), b.addr.BitLen()), cmp.Compare(a.index, b.index))
	})

	type rule struct {
		reason  string
		accepts func(candidate) bool
	}
	var rules []rule
	for _, network := range q.Advertise.PreferredNetworks {
		rules = append(rules, rule{"is in the preferred network " + network.String(), func(c candidate) bool { return network.Contains(c.addr) }})
	}
	real := func(c candidate) bool { return !c.virtual() && !c.addr.IsLoopback() }
	preferences := len(rules)
	rules = append(rules,
		rule{"reaches every peer, as all are on this machine", func(c candidate) bool { return q.SameMachine && c.addr.IsLoopback() }},
		rule{"has the route to a peer", func(c candidate) bool { return q.TowardPeer && !c.addr.IsLoopback() && c.addr == route }},
		rule{"has the route to the registry", func(c candidate) bool { return real(c) && c.addr == route }},
		rule{"is the first interface that is no container bridge or tunnel", real},
		rule{"has the route to the registry, and there is no better interface", func(c candidate) bool { return c.addr == route }},
	)
	for i, r := range rules {
		if at := slices.IndexFunc(candidates, r.accepts); at >= 0 {
			if preferences > 0 && i >= preferences {
				r.reason += " (no address is in advertise.preferred_networks)"
			}
			return candidates[at].addr, candidates[at].name + " " + r.reason, nil
		}
	}
	return netip.Addr{}, "", errors.New("no network interface has an address that peers could reach: set advertise.host or advertise.preferred_networks")
}

func machineAddresses() ([]candidate, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var candidates []candidate
	for _, device := range interfaces {
		if device.Flags&net.FlagRunning == 0 {
			continue
		}
		addrs, _ := device.Addrs() // An interface may vanish meanwhile; it then has none.
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				candidates = append(candidates, candidate{device.Name, device.Index, device.Flags, prefix.Addr().Unmap()})
			}
		}
	}
	return candidates, nil
}

// routeSource asks the kernel which address it would send from, or returns the zero
// address. Connecting a UDP socket sends nothing.
func routeSource(ctx context.Context, toward string) netip.Addr {
	dialer := net.Dialer{Timeout: 2 * time.Second} // for the look-up of a name
	conn, err := dialer.DialContext(ctx, "udp", toward)
	if err != nil {
		return netip.Addr{}
	}
	defer conn.Close()
	source, _ := netip.ParseAddrPort(conn.LocalAddr().String())
	return source.Addr().Unmap()
}
