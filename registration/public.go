package registration

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strconv"
)

// A public address travels as plain metadata, so every backend stores it and a Java service can set it.
const (
	keyPublicHost       = "public_host"
	keyPublicPort       = "public_port"
	publicPortKeyPrefix = keyPublicPort + "_"
)

// PublicAddress is where an instance is reached from outside its private network.
// It is published as the metadata public_host, public_port and public_port_<name>.
type PublicAddress struct {
	// Host is the public IP address or name.
	Host string `yaml:"host"`
	// Port is the public main port, if it differs.
	Port int `yaml:"port"`
	// Ports are the public named ports, where they differ.
	Ports map[string]int `yaml:"ports"`
}

// Validate checks the host and the ports.
func (p PublicAddress) Validate() error {
	if p.Host == "" {
		if p.Port != 0 || len(p.Ports) > 0 {
			return errors.New("a public port needs a host")
		}
		return nil
	}
	if err := (Instance{Host: p.Host, Port: cmp.Or(p.Port, 1), Ports: p.Ports}).ValidateAddress(); err != nil {
		return fmt.Errorf("public address: %w", err)
	}
	return nil
}

func (p PublicAddress) announce(metadata map[string]string) {
	if p.Host != "" {
		metadata[keyPublicHost] = p.Host
	}
	if p.Port != 0 {
		metadata[keyPublicPort] = strconv.Itoa(p.Port)
	}
	for name, port := range p.Ports {
		metadata[publicPortKeyPrefix+name] = strconv.Itoa(port)
	}
}

// Public returns the instance at its public address, or as it is if it announces none.
func (i Instance) Public() Instance {
	host := i.Metadata[keyPublicHost]
	if host == "" {
		return i
	}
	announced := func(key string, private int) int {
		if port, err := strconv.Atoi(i.Metadata[key]); err == nil {
			return port
		}
		return private
	}
	privatePort := i.Port
	i.Host, i.Port, i.Ports = host, announced(keyPublicPort, i.Port), maps.Clone(i.Ports)
	for name, port := range i.Ports {
		if port == privatePort {
			port = i.Port
		}
		i.Ports[name] = announced(publicPortKeyPrefix+name, port)
	}
	return i
}
