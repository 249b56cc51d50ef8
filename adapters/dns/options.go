package dns

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

const (
	placeholder = "{service}"
	minInterval = 10 * time.Millisecond
)

type options struct {
	Servers       []string       `yaml:"servers"`
	Suffix        string         `yaml:"suffix"`
	Name          string         `yaml:"name"`
	SRV           bool           `yaml:"srv"`
	Family        string         `yaml:"family"`
	Port          int            `yaml:"port"`
	Ports         map[string]int `yaml:"ports"`
	Secure        bool           `yaml:"secure"`
	KeepNames     bool           `yaml:"keep_names"`
	AllPriorities bool           `yaml:"all_priorities"`
	Interval      time.Duration  `yaml:"interval"`
}

func (o options) Validate() error {
	switch {
	case o.Name != "" && o.Suffix != "":
		return errors.New("suffix: set it or name, not both")
	case o.Name != "" && !strings.Contains(o.Name, placeholder):
		return errors.New("name: it needs a place for the service, as in _http._tcp.{service}.example.com")
	case !isDomain(strings.ReplaceAll(o.Name, placeholder, "x")):
		return fmt.Errorf("name: %.80q is not a domain name", o.Name)
	case !isDomain(strings.TrimPrefix(o.Suffix, ".")):
		return fmt.Errorf("suffix: %.80q is not a domain name", o.Suffix)
	case o.Family != "" && o.Family != "ipv4" && o.Family != "ipv6":
		return fmt.Errorf("family: %.80q is neither ipv4 nor ipv6", o.Family)
	case o.isSRV() && o.Port != 0:
		return errors.New("port: SRV records have ports of their own")
	case !o.isSRV() && (o.KeepNames || o.AllPriorities):
		return errors.New("keep_names and all_priorities need srv: true")
	case o.Interval < minInterval:
		return fmt.Errorf("interval: it must be at least %s", minInterval)
	}
	sample := registration.Instance{ID: "x", Service: "x", Host: "x", Port: o.port(), Ports: o.Ports}
	_, err := o.addresses()
	return cmp.Or(err, sample.Validate())
}

// isDomain accepts an empty name too.
func isDomain(name string) bool {
	return strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_.") == "" && !strings.Contains("."+name, "..")
}

// addresses returns the servers, where "" stands for the machine's own.
func (o options) addresses() ([]string, error) {
	if len(o.Servers) == 0 {
		return []string{""}, nil
	}
	return registry.Addresses(o.Servers, 53)
}

func (o options) isSRV() bool { return o.SRV || strings.HasPrefix(o.Name, "_") }

func (o options) port() int {
	if o.Secure {
		return cmp.Or(o.Port, 443)
	}
	return cmp.Or(o.Port, 80)
}

// nameOf returns the name to look up. A final dot keeps the machine's search list out of it.
func (o options) nameOf(service string) (string, error) {
	name := service
	switch {
	case o.Name != "":
		name = strings.ReplaceAll(o.Name, placeholder, service)
	case o.Suffix != "":
		name += "." + strings.Trim(o.Suffix, ".") + "."
	case strings.ContainsAny(service, ".:") || strings.EqualFold(service, "localhost"):
		// Or any URL that reaches the client could send its credentials to any host.
		return "", fmt.Errorf("%w: %q could be any host: set suffix, or name={service} to allow that", registration.ErrInvalid, service)
	}
	if len(o.Servers) > 0 && !strings.HasSuffix(name, ".") {
		name += "."
	}
	return name, nil
}
