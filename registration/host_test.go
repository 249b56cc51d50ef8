package registration

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func device(name, addr string) candidate {
	return candidate{name: name, addr: netip.MustParseAddr(addr)}
}

// orders returns every order of the candidates, each indexed by its position.
func orders(candidates []candidate) [][]candidate {
	all := [][]candidate{nil}
	for _, c := range candidates {
		var longer [][]candidate
		for _, order := range all {
			for at := range len(order) + 1 {
				longer = append(longer, slices.Insert(slices.Clone(order), at, c))
			}
		}
		all = longer
	}
	for _, order := range all {
		for i := range order {
			order[i].index = i
		}
	}
	return all
}

// The addresses are data: nothing is dialled.
func TestChoiceOfHostInEveryOrder(t *testing.T) {
	vpn := device("corp0", "10.8.0.2")
	vpn.flags = net.FlagPointToPoint
	laptop := []candidate{device("lo", "127.0.0.1"), device("docker0", "172.17.0.1"), vpn, device("eth0", "192.168.1.5"), device("eth1", "169.254.1.1")}
	twoCards := []candidate{device("eth0", "10.0.0.5"), device("eth1", "10.1.0.5"), device("eth2", "fd00::5")}
	prefer := func(network string) Advertise {
		return Advertise{PreferredNetworks: []netip.Prefix{netip.MustParsePrefix("198.51.100.0/24"), netip.MustParsePrefix(network)}}
	}
	for name, c := range map[string]struct {
		devices      []candidate
		advertise    Advertise
		sameMachine  bool
		route        string
		want, reason string
	}{
		"no route":                  {devices: laptop, want: "192.168.1.5", reason: "eth0 is the first interface"},
		"an agent on loopback":      {devices: laptop, route: "127.0.0.1", want: "192.168.1.5"},
		"a registry in a container": {devices: laptop, route: "172.17.0.1", want: "192.168.1.5"},
		"a route through a tunnel":  {devices: laptop, route: "10.8.0.2", want: "192.168.1.5"},
		"a preferred tunnel":        {devices: laptop, advertise: prefer("10.8.0.0/16"), want: "10.8.0.2", reason: "preferred network 10.8.0.0/16"},
		"the route decides":         {devices: twoCards, route: "10.1.0.5", want: "10.1.0.5", reason: "route to the registry"},
		"an IPv6 route":             {devices: twoCards, route: "fd00::5", want: "fd00::5"},
		"ignored interfaces":        {devices: twoCards, advertise: Advertise{IgnoredInterfaces: []string{"eth[12]"}}, route: "10.1.0.5", want: "10.0.0.5"},
		"no preferred one":          {devices: laptop, advertise: prefer("10.9.0.0/16"), want: "192.168.1.5", reason: "no address is in advertise.preferred_networks"},
		"no preferred one, locally": {devices: laptop, advertise: prefer("10.9.0.0/16"), sameMachine: true, want: "127.0.0.1"},
		"only a tunnel":             {devices: laptop[:3], route: "10.8.0.2", want: "10.8.0.2"},
		"only loopback":             {devices: laptop[:1], route: "127.0.0.1", want: "127.0.0.1"},
	} {
		t.Run(name, func(t *testing.T) {
			route, _ := netip.ParseAddr(c.route)
			for _, order := range orders(c.devices) {
				got, reason, err := HostQuery{Advertise: c.advertise, SameMachine: c.sameMachine}.choose(order, route)
				if err != nil || got.String() != c.want || !strings.Contains(reason, c.reason) {
					t.Fatalf("%v gave %s (%s), %v; want %s (%s)", order, got, reason, err, c.want, c.reason)
				}
			}
		})
	}
}

func TestNoUsableAddressSaysWhatToSet(t *testing.T) {
	query := HostQuery{Bound: netip.IPv4Unspecified()}
	_, _, err := query.choose([]candidate{device("docker0", "172.17.0.1"), device("eth0", "fd00::5")}, netip.Addr{})
	if err == nil || !strings.Contains(err.Error(), "advertise.host") {
		t.Errorf("got %v", err)
	}
}
