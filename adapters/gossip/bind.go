package gossip

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/net/ipv4"

	"github.com/rollcall/rollcall/adapters/gossip/internal/transport"
	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registration"
)

// socketBuffer holds a few seconds of packets for a member that pauses. The system may give less.
const socketBuffer = 2 << 20

// place is where a member runs: its address, sockets and timers.
type place struct {
	addr    netip.AddrPort // as others reach it
	sockets transport.Sockets
	groups  []net.PacketConn
	sleep   func(context.Context, time.Duration) bool // reports whether the context is still live
}

func (p place) close() {
	p.sockets.Packets.Close()
	p.sockets.Streams.Close()
	for _, group := range p.groups {
		group.Close()
	}
}

// bind takes a port, and works out the address to advertise.
func bind(ctx context.Context, p plan, log *slog.Logger) (place, error) {
	local, public, err := p.hosts(ctx, func(addr netip.Addr) bool { return deviceWith(addr) != nil })
	if err != nil {
		return place{}, err
	}
	sockets, err := listenOnFirst(p.candidates(local))
	if err != nil && p.bind.ports == nil && p.advertise.ports == nil {
		// Any port will do to join. Each try fails if the port is free for TCP alone.
		taken := err
		if sockets, err = listenOnFirst(slices.Repeat([]netip.AddrPort{netip.AddrPortFrom(local, 0)}, 10)); err == nil {
			log.Warn("no gossip port is free, so this member takes another, and is no seed for newcomers",
				"address", sockets.Streams.Addr(), "error", taken)
		}
	}
	if err != nil {
		return place{}, fmt.Errorf("cannot listen for gossip: %w", err)
	}

	bound, _ := netip.ParseAddrPort(sockets.Streams.Addr().String())
	if !public.IsValid() {
		public = bound.Addr()
	}
	at := place{addr: netip.AddrPortFrom(public, bound.Port()), sockets: sockets, sleep: deadline.Sleep}
	if p.advertise.ports != nil {
		at.addr = netip.AddrPortFrom(public, p.advertise.ports[0])
	}
	if p.group.IsValid() {
		if err := at.joinGroup(p.group, local, public); err != nil {
			at.close()
			return place{}, fmt.Errorf("cannot join the multicast group %s: %w", p.group, err)
		}
	}
	return at, nil
}

// hosts returns the address to listen on and, if that differs, the one to advertise.
// isOwn reports whether an address is this machine's.
func (p plan) hosts(ctx context.Context, isOwn func(netip.Addr) bool) (local, public netip.Addr, err error) {
	if p.advertise.host != "" {
		if public, err = p.resolveOwn(ctx, p.advertise.host); err != nil {
			return local, public, fmt.Errorf("advertise: %w", err)
		}
	}
	switch {
	case p.bind.host != "":
		if local, err = p.resolveOwn(ctx, p.bind.host); err != nil {
			return local, public, fmt.Errorf("bind: %w", err)
		}
	case public.IsValid() && (p.loopback || isOwn(public)):
		local = public
	case p.loopback:
		local, err = p.resolveOwn(ctx, p.seeds[0].host)
	case public.Is4(): // It is a router's, which may forward to any interface.
		local = netip.IPv4Unspecified() // With IPv6 turned off, [::] cannot be bound.
	case public.Is6():
		local = netip.IPv6Unspecified()
	default:
		local, err = p.chooseHost(ctx, netip.Addr{})
	}
	if local.IsUnspecified() && !public.IsValid() {
		public, err = p.chooseHost(ctx, local)
	}
	return local, public, err
}

func (p plan) chooseHost(ctx context.Context, bound netip.Addr) (netip.Addr, error) {
	query := registration.HostQuery{Bound: bound}
	switch {
	case len(p.seeds) > 0:
		query.Toward = net.JoinHostPort(p.seeds[0].host, fmt.Sprint(p.seeds[0].ports[0]))
		query.TowardPeer = true
	case p.group.IsValid():
		query.Toward = p.group.String()
	default:
		query.Toward = p.seedRegistry.Traits().Server
	}
	host, _, err := registration.ChooseHost(ctx, query)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("cannot choose an address for gossip, so set the registry's option bind: %w", err)
	}
	return netip.ParseAddr(host)
}

// candidates are the addresses to try, in order.
func (p plan) candidates(local netip.Addr) (addrs []netip.AddrPort) {
	if p.guest {
		return withPorts([]uint16{0}, local)
	}
	for _, given := range []endpoint{p.bind, p.advertise} {
		if given.ports != nil {
			return withPorts(given.ports, local)
		}
	}
	var elsewhere []netip.AddrPort
	for _, seed := range p.seeds {
		switch host, _ := netip.ParseAddr(seed.host); {
		case host == local, p.loopback && p.bind.host == "" && p.advertise.host == "":
			addrs = append(addrs, withPorts(seed.ports, host)...)
		default: // A fleet tends to open the same ports on every machine.
			elsewhere = append(elsewhere, withPorts(seed.ports, local)...)
		}
	}
	if len(p.seeds) == 0 {
		return withPorts([]uint16{defaultPort}, local)
	}
	return append(addrs, elsewhere...)
}

func withPorts(ports []uint16, hosts ...netip.Addr) (addrs []netip.AddrPort) {
	for _, host := range hosts {
		for _, port := range ports {
			addrs = append(addrs, netip.AddrPortFrom(host.Unmap(), port))
		}
	}
	return addrs
}

func listenOnFirst(candidates []netip.AddrPort) (sockets transport.Sockets, err error) {
	for _, addr := range candidates {
		if sockets, err = listen(addr); err == nil {
			break
		}
	}
	return sockets, err
}

func listen(addr netip.AddrPort) (transport.Sockets, error) {
	streams, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(addr))
	if err != nil {
		return transport.Sockets{}, err
	}
	bound, _ := netip.ParseAddrPort(streams.Addr().String())
	packets, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr.Addr(), bound.Port())))
	if err != nil {
		return transport.Sockets{}, errors.Join(err, streams.Close())
	}
	_, _ = packets.SetReadBuffer(socketBuffer), packets.SetWriteBuffer(socketBuffer)
	return transport.Sockets{Packets: packets, Streams: streams, Dial: new(net.Dialer).DialContext}, nil
}

// deviceWith returns an interface that has one of the addresses, or nil.
func deviceWith(wanted ...netip.Addr) *net.Interface {
	devices, _ := net.Interfaces() // What cannot be listed, or vanishes meanwhile, has no address.
	for _, device := range devices {
		addrs, _ := device.Addrs()
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil && slices.Contains(wanted, prefix.Addr()) {
				return &device
			}
		}
	}
	return nil
}

// joinGroup listens and sends on the interface that has one of the addresses, or else on the default one.
func (p *place) joinGroup(group netip.AddrPort, own ...netip.Addr) error {
	chosen := deviceWith(own...)
	socket, err := net.ListenMulticastUDP("udp4", chosen, net.UDPAddrFromAddrPort(group))
	if err != nil {
		return err
	}
	p.groups = append(p.groups, socket)
	if chosen == nil {
		return nil
	}
	return ipv4.NewPacketConn(p.sockets.Packets).SetMulticastInterface(chosen)
}

func resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

// resolveOwn returns the address for a host of this member's own. It prefers IPv4.
func (p plan) resolveOwn(ctx context.Context, host string) (netip.Addr, error) {
	addrs, err := resolve(ctx, host)
	if err != nil {
		return netip.Addr{}, err
	}
	at := slices.IndexFunc(addrs, func(addr netip.Addr) bool { return addr.Unmap().Is4() })
	addr := addrs[max(at, 0)].Unmap()
	if addr.IsLoopback() && !p.loopback {
		return addr, fmt.Errorf("%s stands for %s here, which other machines cannot reach: give an IP address", host, addr)
	}
	return addr, nil
}
