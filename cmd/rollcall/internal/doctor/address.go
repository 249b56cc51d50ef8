package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/registration"
)

// checkAddress returns the instance that the service would register, as far as the config tells.
func (v Visit) checkAddress(ctx context.Context) registration.Instance {
	traits, self := v.Fleet.Traits(), v.Config.Self
	listen := cmp.Or(v.Config.Listen, ":8080")
	if !strings.Contains(listen, ":") {
		listen = ":" + listen
	}
	host, portText, _ := net.SplitHostPort(listen)
	port, _ := strconv.ParseUint(portText, 10, 16)
	bound := netip.IPv6Unspecified()
	if addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host); len(addrs) > 0 {
		bound = addrs[max(0, slices.IndexFunc(addrs, func(a netip.Addr) bool { return a.Unmap().Is4() }))].Unmap()
	}
	anyPort := port == 0 && self.Advertise.Port == 0
	self.Service = cmp.Or(self.Service, "service")
	own, err := registration.New(ctx, self, registration.Binding{
		Addr: netip.AddrPortFrom(bound, max(uint16(port), 1)), Secure: v.Config.ListenTLS.CertFile != "",
		Toward: traits.Server, SameMachine: traits.SameMachine,
	})
	if err == nil && v.registers() {
		err = v.Fleet.Validate(own.Instance)
	}
	if err != nil {
		v.faultIfRegistering("address", err.Error(), "correct what the message names; the service could not register")
		return self.Instance()
	}

	shown := own.Addr()
	if anyPort {
		shown = own.Host + " and a port chosen at the start"
	}
	choice := fmt.Sprintf("%s would advertise %s, because %s", cmp.Or(v.Config.Self.Service, "a service on this machine"), shown, own.HostReason)
	if v.registers() || self.Advertise.Host != "" {
		v.judgeAddress(ctx, own.Instance, bound, choice)
	} else {
		v.OK("address", choice+"; this config registers nothing")
	}
	return own.Instance
}

func (v Visit) faultIfRegistering(check, message, fix string) {
	if v.registers() {
		v.Fail(check, message, fix)
	} else {
		v.Warn(check, message, fix)
	}
}

func (v Visit) judgeAddress(ctx context.Context, own registration.Instance, bound netip.Addr, choice string) {
	const setHost = "set advertise.host (ROLLCALL_ADVERTISE_HOST) to an address at which callers reach this machine, or remove it to have one chosen"
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", own.Host)
	if err != nil {
		v.faultIfRegistering("address", choice+", but that name does not resolve here", setHost)
		return
	}
	for i := range addrs {
		addrs[i] = addrs[i].Unmap()
	}
	local := slices.ContainsFunc(addrs, isLocal)
	switch {
	case addrs[0].IsLoopback() && v.registryIsElsewhere(ctx):
		v.Warn("address", choice+", which only callers on this machine can reach", "listen on :port, with no host, and "+setHost)
	case local && (bound.IsUnspecified() || slices.Contains(addrs, bound)):
		v.OK("address", choice)
	default:
		switch err := connect(ctx, own.Addr()); {
		case err == nil:
			v.OK("address", choice+"; it accepts connections")
		case local:
			v.faultIfRegistering("address", fmt.Sprintf("%s, but it listens only on %s", choice, bound), "listen on :port, with no host, or "+setHost)
		default:
			v.faultIfRegistering("address", fmt.Sprintf("%s, but that is no address of this machine, and it cannot be reached: %v", choice, errors.Unwrap(err)),
				setHost+"; behind NAT, start the service and run doctor from a caller's machine")
		}
	}
}

func isLocal(addr netip.Addr) bool {
	own, _ := net.InterfaceAddrs()
	return addr.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, _ := netip.ParsePrefix(a.String())
		return prefix.Addr().Unmap() == addr
	})
}

func (v Visit) registryIsElsewhere(ctx context.Context) bool {
	host, _, _ := net.SplitHostPort(v.Fleet.Traits().Server)
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	return len(addrs) > 0 && !addrs[0].Unmap().IsLoopback()
}
