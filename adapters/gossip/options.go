package gossip

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

const (
	defaultPort     = 7946
	defaultGroup    = "239.255.79.46:7945"
	maxSeeds        = 1024 // addresses, with ranges counted in full
	maxClusterBytes = 128
)

type options struct {
	Servers      []string        `yaml:"servers"`
	Cluster      string          `yaml:"cluster"`
	Key          registry.Secret `yaml:"key"`
	Bind         string          `yaml:"bind"`
	Advertise    string          `yaml:"advertise"`
	Multicast    bool            `yaml:"multicast"`
	Group        string          `yaml:"multicast_group"`
	SeedsFrom    registry.Secret `yaml:"seeds_from"` // a URL, which may hold a password
	SeedsService string          `yaml:"seeds_service"`
	Guest        bool            `yaml:"guest"`
}

func defaultOptions() options { return options{Cluster: "rollcall", Group: defaultGroup} }

// plan is the options, checked and taken apart.
type plan struct {
	cluster         string
	key             registry.Secret
	seeds           []endpoint
	bind, advertise endpoint
	group           netip.AddrPort // valid if multicast is on
	seedService     string
	seedRegistry    *registry.Registry // nil without seeds_from
	loopback        bool               // no traffic leaves this machine
	guest           bool               // a short-lived member, which takes no known port and is no seed
}

// Validate is called when the options are decoded, so that errors say where they were written.
func (o options) Validate() error {
	_, err := o.plan()
	return err
}

func (o options) plan() (p plan, err error) {
	p = plan{cluster: o.Cluster, key: o.Key, seedService: cmp.Or(o.SeedsService, o.Cluster+"-gossip")}
	if len(o.Cluster) > maxClusterBytes || registration.ValidateService(o.Cluster) != nil {
		return p, fmt.Errorf("cluster: %.40q is not a name such as shop-prod, of at most %d bytes", o.Cluster, maxClusterBytes)
	}
	if err := registration.ValidateService(p.seedService); err != nil {
		return p, fmt.Errorf("seeds_service: %w", err)
	}
	if p.seeds, err = parseSeeds(o.Servers); err != nil {
		return p, fmt.Errorf("servers: %w", err)
	}
	if len(p.seeds) == 0 && !o.Multicast && !o.SeedsFrom.IsSet() {
		return p, errors.New("there is no way to find other members: name seeds, as in gossip://seed1,seed2 or " +
			"gossip://127.0.0.1:17946-17955, or set multicast or seeds_from")
	}
	if p.bind, err = parseEndpoint(o.Bind); err != nil {
		return p, fmt.Errorf("bind: %w", err)
	}
	if p.advertise, err = parseEndpoint(o.Advertise); err != nil {
		return p, fmt.Errorf("advertise: %w", err)
	}
	if p.advertise.isWildcard() || len(p.advertise.ports) > 1 {
		return p, errors.New("advertise: give the one host, and if need be the one port, at which others reach this member")
	}
	if p.guest = o.Guest; p.guest { // The ports are those of the service whose config this is.
		p.bind.ports, p.advertise.ports = nil, nil
	}
	if o.Multicast {
		if p.group, err = netip.ParseAddrPort(o.Group); err != nil || !p.group.Addr().Is4() || !p.group.Addr().IsMulticast() || p.group.Port() == 0 {
			return p, fmt.Errorf("multicast_group: %.80q is not an IPv4 multicast address with a port, such as %s", o.Group, defaultGroup)
		}
	}
	return p, p.checkReach()
}

// checkReach works out whether traffic stays on loopback, and asks for a key if not.
func (p *plan) checkReach() error {
	var onLoopback, offLoopback bool
	for _, e := range append([]endpoint{p.bind, p.advertise}, p.seeds...) {
		onLoopback = onLoopback || e.isLoopback()
		offLoopback = offLoopback || e.host != "" && !e.isLoopback()
	}
	p.loopback = onLoopback && !offLoopback && !p.group.IsValid()
	if onLoopback && !p.loopback {
		return errors.New("loopback cannot be mixed with multicast or other addresses, as other machines could not reach it: " +
			"give servers, bind and advertise all on loopback, or none")
	}
	if !p.key.IsSet() {
		if p.loopback {
			return nil
		}
		return errors.New("key: off loopback every member needs the same secret key: " +
			"make one with `openssl rand -base64 32`, and give it by key_file, key_env or key")
	}
	if _, err := readKeys(p.key); err != nil {
		return fmt.Errorf("key: %w", err)
	}
	return nil
}

// endpoint is a host with a port or a range of them. Either part may be missing.
type endpoint struct {
	host  string
	ports []uint16
}

func (e endpoint) isLoopback() bool {
	addr, _ := netip.ParseAddr(e.host)
	return addr.IsLoopback()
}

func (e endpoint) isWildcard() bool {
	addr, _ := netip.ParseAddr(e.host)
	return addr.IsUnspecified()
}

func parseSeeds(servers []string) ([]endpoint, error) {
	var seeds []endpoint
	count := 0
	for i, server := range servers {
		seed, err := parseEndpoint(server)
		if err == nil && (seed.host == "" || seed.isWildcard()) {
			err = errors.New("it names no host")
		}
		if err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
		if seed.ports == nil {
			seed.ports = []uint16{defaultPort}
		}
		if count += len(seed.ports); count > maxSeeds {
			return nil, fmt.Errorf("there are more than %d addresses", maxSeeds)
		}
		seeds = append(seeds, seed)
	}
	return seeds, nil
}

// parseEndpoint reads host, host:port, host:first-last, or the last two with no host.
func parseEndpoint(text string) (endpoint, error) {
	host, ports, err := net.SplitHostPort(text)
	hasPorts := err == nil
	if !hasPorts {
		host = strings.Trim(text, "[]")
	}
	e := endpoint{host: host}
	if strings.EqualFold(host, "localhost") {
		e.host = "127.0.0.1"
	}
	if host != "" && !e.isWildcard() && (strings.Contains(host, "%") || registration.Advertise{Host: host}.Validate() != nil) {
		return endpoint{}, errors.New("write an IP address or a host name, with no scheme, credentials or zone")
	}
	if !hasPorts {
		return e, nil
	}
	bounds := strings.SplitN(ports, "-", 2)
	first, firstErr := strconv.ParseUint(bounds[0], 10, 16)
	last, lastErr := strconv.ParseUint(bounds[len(bounds)-1], 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 || last < first || last-first >= maxSeeds {
		return endpoint{}, fmt.Errorf("write a port from 1 to 65535, or a range of at most %d such as 17946-17955", maxSeeds)
	}
	e.ports = slices.Grow(e.ports, int(last-first+1))
	for port := first; port <= last; port++ {
		e.ports = append(e.ports, uint16(port))
	}
	return e, nil
}
