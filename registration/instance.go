// Package registration describes service instances, and works out how this
// process should describe itself. It holds plain values and talks to no registry.
package registration

import (
	"maps"
	"net"
	"net/url"
	"reflect"
	"strconv"
	"strings"
)

// PortGRPC is the name in [Instance.Ports] of the port that serves gRPC.
const PortGRPC = "grpc"

// portGRPCOnly names the main port of an instance that serves no HTTP there. As a
// named port, the mark is stored by every backend, and lapses if the main port changes.
const portGRPCOnly = "grpc-only"

// Instance is one running copy of a service. The zero Weight is 1 and the zero
// Status is [StatusUp], so an instance needs only a service, a host and a port.
type Instance struct {
	// ID tells the instance from the others of its service. Empty means [Instance.DefaultID].
	ID string `json:"id"`
	// Service is the service ID, the name that callers use.
	Service string `json:"service"`
	// Host is an IP address, without brackets, or a host name.
	Host string `json:"host"`
	// Port is the main port, the one that HTTP calls go to.
	Port int `json:"port"`
	// Secure says that the instance serves TLS.
	Secure bool `json:"secure"`
	// Weight is the instance's share of calls, relative to its siblings.
	Weight Weight `json:"weight"`
	// Status says whether the instance takes calls.
	Status Status `json:"status"`
	// Metadata is free text that callers can route by, such as version and zone.
	Metadata map[string]string `json:"metadata"`
	// Ports holds further ports by name, such as [PortGRPC].
	Ports map[string]int `json:"ports,omitempty"`
}

// Scheme returns "https" for a secure instance and "http" for a plain one.
func (i Instance) Scheme() string {
	if i.Secure {
		return "https"
	}
	return "http"
}

// Addr returns the host and main port in the form that [net.Dial] takes.
func (i Instance) Addr() string {
	return net.JoinHostPort(i.Host, strconv.Itoa(i.Port))
}

// AddrOf returns the address of the named port, or of the main port if the
// instance has none by that name.
func (i Instance) AddrOf(portName string) string {
	if port, ok := i.Ports[portName]; ok {
		i.Port = port
	}
	return i.Addr()
}

// ServesOnlyGRPC reports whether the instance says that its main port takes no HTTP calls.
func (i Instance) ServesOnlyGRPC() bool {
	port, marked := i.Ports[portGRPCOnly]
	return marked && port == i.Port
}

// URI returns the instance's base URL.
func (i Instance) URI() *url.URL {
	return &url.URL{Scheme: i.Scheme(), Host: i.Addr()}
}

// DefaultID returns an ID made of the service, host and port. It is unique
// wherever the address is, and a process that restarts in place keeps it, so
// that it replaces its own record and keeps an operator's mark.
func (i Instance) DefaultID() string {
	return i.Service + "-" + strings.ReplaceAll(i.Host, ":", "_") + "-" + strconv.Itoa(i.Port)
}

// Clone returns a copy that shares no map with i.
func (i Instance) Clone() Instance {
	i.Metadata = maps.Clone(i.Metadata)
	i.Ports = maps.Clone(i.Ports)
	return i
}

// Equal reports whether all fields are the same. A nil map equals an empty one.
func (i Instance) Equal(other Instance) bool {
	return i.ID == other.ID && i.Service == other.Service && i.Host == other.Host &&
		i.Port == other.Port && i.Secure == other.Secure && i.Weight == other.Weight &&
		i.Status == other.Status && equalMaps(i.Metadata, other.Metadata) && equalMaps(i.Ports, other.Ports)
}

// equalMaps is [maps.Equal], but quick for empty maps and for a map that is shared,
// as it is between one list of a large service and the next.
func equalMaps[V comparable](a, b map[string]V) bool {
	return len(a) == len(b) && (len(a) == 0 || reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer() || maps.Equal(a, b))
}
