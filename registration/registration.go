package registration

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
)

// Registration is the instance that this process publishes.
type Registration struct {
	Instance
	// HostReason says why its host was chosen.
	HostReason string
}

// Customizer changes the instance before it is first registered, for example to add a build number.
type Customizer struct {
	// Order sorts customizers, lowest first. Equal ones keep the order they came in.
	Order int
	// Customize changes the instance, whose maps are not nil. An error stops the start.
	Customize func(*Instance) error
}

// Binding is where the process listens, and where its peers are.
type Binding struct {
	// Addr is the address that the main server is bound to.
	Addr netip.AddrPort
	// Secure says that the main server serves TLS.
	Secure bool
	// Ports are the further ports that are bound, by name.
	Ports map[string]int
	// NoHTTP says that Addr is not an HTTP server's.
	NoHTTP bool
	// Toward and SameMachine are as in [HostQuery].
	Toward      string
	SameMachine bool
}

// New builds a valid registration from the config, the real address and the customizers.
func New(ctx context.Context, cfg Config, binding Binding, customizers ...Customizer) (Registration, error) {
	host, reason, err := ChooseHost(ctx, HostQuery{
		Advertise: cfg.Advertise, Bound: binding.Addr.Addr(), Toward: binding.Toward, SameMachine: binding.SameMachine,
	})
	if err != nil {
		return Registration{}, err
	}
	instance := cfg.Instance()
	instance.Host = host
	instance.Port = cmp.Or(cfg.Advertise.Port, int(binding.Addr.Port()))
	instance.Secure = instance.Secure || binding.Secure
	if cfg.Advertise.Secure != nil {
		instance.Secure = *cfg.Advertise.Secure
	}

	ports := map[string]int{}
	maps.Copy(ports, instance.Ports)
	maps.Copy(ports, cfg.Advertise.Ports)
	for name, bound := range binding.Ports {
		if bound == int(binding.Addr.Port()) { // The main port under another name: NAT maps both alike.
			instance.Port = cmp.Or(cfg.Advertise.Port, ports[name], bound)
			bound = instance.Port
		}
		ports[name] = cmp.Or(ports[name], bound)
	}
	instance.Ports = ports
	cfg.Advertise.Public.announce(instance.Metadata)

	byOrder := func(a, b Customizer) int { return cmp.Compare(a.Order, b.Order) }
	for _, customizer := range slices.SortedStableFunc(slices.Values(customizers), byOrder) {
		if err := customizer.Customize(&instance); err != nil {
			return Registration{}, fmt.Errorf("customize the registration of %s: %w", cfg.Service, err)
		}
	}
	if instance.Host != host {
		reason = "a customizer set it"
	}
	instance = instance.WithFlatMetadata(instance.Metadata)
	if port, named := instance.Ports[PortGRPC]; binding.NoHTTP && named && port == instance.Port {
		instance.Ports[portGRPCOnly] = port
	}
	instance.ID = cmp.Or(instance.ID, instance.DefaultID())
	return Registration{instance, reason}, instance.Validate()
}
