package registration

import (
	"fmt"
	"net/netip"
	"path"
)

// Config is what a process says about itself.
type Config struct {
	// Service is the service ID. Without one, the process only discovers.
	Service string `yaml:"service"`
	// InstanceID replaces [Instance.DefaultID]. It must differ between replicas.
	InstanceID string `yaml:"instance_id"`
	// Weight is the share of calls to take, relative to the other instances.
	Weight Weight `yaml:"weight"`
	// Metadata is published as it is, except that Spring's keys secure, weight and
	// gRPC_port set the fields that they stand for.
	Metadata map[string]string `yaml:"metadata"`
	// Advertise says how peers reach the process, where that is not how it listens.
	Advertise Advertise `yaml:"advertise"`
}

// Advertise steers or overrides the address that is published.
type Advertise struct {
	// Host replaces the choice of [ChooseHost].
	Host string `yaml:"host"`
	// Port replaces the port that the server listens on, for NAT. Without a server of
	// Rollcall's to watch, it is the port to register.
	Port int `yaml:"port"`
	// Secure says whether peers must use TLS. Unset, the server decides.
	Secure *bool `yaml:"secure"`
	// Ports adds or replaces further named ports.
	Ports map[string]int `yaml:"ports"`
	// Public is a second address, for callers outside the private network.
	Public PublicAddress `yaml:"public"`
	// PreferredNetworks are tried in order for an address of this machine.
	PreferredNetworks []netip.Prefix `yaml:"preferred_networks"`
	// IgnoredInterfaces are names, or patterns such as "eth1*", never to advertise.
	IgnoredInterfaces []string `yaml:"ignored_interfaces"`
}

// Validate checks the service ID and the metadata.
func (c Config) Validate() error {
	if c.Service != "" {
		if err := ValidateService(c.Service); err != nil {
			return fmt.Errorf("service: %w", err)
		}
	}
	if err := c.Instance().validateMetadata(); err != nil {
		return fmt.Errorf("metadata: %w", err)
	}
	return nil
}

// Instance returns the part of the instance that does not depend on its address.
func (c Config) Instance() Instance {
	return Instance{ID: c.InstanceID, Service: c.Service, Weight: c.Weight}.WithFlatMetadata(c.Metadata)
}

// Validate checks the host, the port and the patterns.
func (a Advertise) Validate() error {
	if a.Host != "" {
		if err := validateHost(a.Host); err != nil {
			return fmt.Errorf("host: %w", err)
		}
	}
	if a.Port != 0 && !validPort(a.Port) {
		return fmt.Errorf("port: %d is not from 1 to 65535", a.Port)
	}
	for _, pattern := range a.IgnoredInterfaces {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("ignored_interfaces: %q: %w", pattern, err)
		}
	}
	return nil
}
