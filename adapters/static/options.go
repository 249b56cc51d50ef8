package static

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/registration"
)

type options struct {
	// Servers are the URL's addresses. One that starts with "name=" begins that service.
	Servers  []string `yaml:"servers"`
	Services services `yaml:"services"`
	Path     string   `yaml:"path"`
}

func (o options) Validate() error {
	if len(o.Servers) == 0 && o.Services == nil && o.Path == "" {
		return errors.New("no instances are given: write static://inventory=10.0.0.1:8080,10.0.0.2:8080, " +
			"or static:///path/to/file.yaml, or set the key services")
	}
	if len(o.Servers) > 0 && strings.HasPrefix(o.Path, "//") {
		return errors.New("an address with a scheme goes after a ?, as in static://?services.inventory=https://10.0.0.1:8443")
	}
	_, err := o.lists()
	return err
}

// lists joins the two sources. A service in the URL replaces the one in config.
func (o options) lists() (lists, error) {
	fromURL, service := services{}, ""
	for _, address := range o.Servers {
		if name, rest, begins := strings.Cut(address, "="); begins {
			service, address = name, rest
		}
		if service == "" {
			return nil, errors.New("servers: the first address has no service: write static://inventory=10.0.0.1:8080")
		}
		fromURL[service] = append(fromURL[service], entry{Address: address})
	}
	all := services{}
	maps.Copy(all, o.Services)
	maps.Copy(all, fromURL)
	return all.lists()
}

// services are the lists as written, and lists are the same as instances.
type (
	services map[string]entries
	lists    map[string][]registration.Instance
)

func (s services) lists() (lists, error) {
	all := make(lists, len(s))
	for _, service := range slices.Sorted(maps.Keys(s)) {
		if err := registration.ValidateService(service); err != nil {
			return nil, fmt.Errorf("services: %w", err)
		}
		all[service] = nil
		seen := map[string]bool{}
		for i, e := range s[service] {
			instance, err := e.instance(service)
			if err == nil && seen[instance.ID] {
				err = fmt.Errorf("%s is listed twice", cmp.Or(e.ID, instance.Addr()))
			}
			if err != nil {
				return nil, fmt.Errorf("services.%s[%d]: %w", service, i, err)
			}
			seen[instance.ID] = true
			all[service] = append(all[service], instance)
		}
	}
	return all, nil
}

// entries are a list, or addresses with commas between them.
type entries []entry

func (es *entries) UnmarshalText(text []byte) error {
	*es = nil
	for address := range strings.SplitSeq(string(text), ",") {
		if address = strings.TrimSpace(address); address != "" {
			*es = append(*es, entry{Address: address})
		}
	}
	return nil
}

// entry is a mapping, or only an address.
type entry struct {
	Address  string              `yaml:"address"`
	ID       string              `yaml:"id"`
	Secure   bool                `yaml:"secure"`
	Weight   registration.Weight `yaml:"weight"`
	Status   registration.Status `yaml:"status"`
	Metadata map[string]string   `yaml:"metadata"`
	Ports    map[string]int      `yaml:"ports"`
}

func (e *entry) UnmarshalText(text []byte) error {
	e.Address = string(text)
	return nil
}

// Validate gives a fault the entry's own line.
func (e entry) Validate() error {
	_, err := e.instance("service")
	return err
}

// errAddress does not repeat the address, which may hold a password by mistake.
var errAddress = errors.New("address: write host:port, http://host or https://host, with no path and no credentials")

func (e entry) instance(service string) (registration.Instance, error) {
	address := e.Address
	if !strings.Contains(address, "://") {
		address = "//" + address
	}
	parsed, err := url.Parse(strings.TrimSuffix(address, "/"))
	if err != nil || parsed.User != nil || parsed.Path+parsed.RawQuery+parsed.Fragment != "" {
		return registration.Instance{}, errAddress
	}
	defaultPort, known := map[string]string{"": "", "http": "80", "https": "443"}[parsed.Scheme]
	port, err := strconv.Atoi(cmp.Or(parsed.Port(), defaultPort))
	if err != nil || !known {
		return registration.Instance{}, errAddress
	}
	if e.Secure && parsed.Scheme == "http" {
		return registration.Instance{}, errors.New("secure: the address starts with http://")
	}
	instance := registration.Instance{
		Service: service, Host: parsed.Hostname(), Port: port, Secure: e.Secure || parsed.Scheme == "https",
		Weight: e.Weight, Status: e.Status, Metadata: e.Metadata, Ports: e.Ports,
	}
	instance.ID = cmp.Or(e.ID, instance.DefaultID())
	return instance, instance.Validate()
}
