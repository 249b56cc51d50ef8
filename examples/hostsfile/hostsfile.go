// Package hostsfile is a backend of one's own, as an example. It reads a file in
// the format of /etc/hosts, where each name is a service:
//
//	10.0.0.1  inventory orders
//	10.0.0.2  inventory  # a second instance
package hostsfile

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Backend opens URLs such as hostsfile:///etc/hosts?port=8080.
var Backend = registry.NewBackend("hostsfile", options{Port: 80, Interval: 2 * time.Second},
	func(_ context.Context, o options, _ *slog.Logger) (registry.Driver, error) { return driver{o}, nil })

// options come from the URL, the config file and the environment alike.
type options struct {
	Path     string        `yaml:"path"`
	Port     int           `yaml:"port"`
	Interval time.Duration `yaml:"interval"`
}

// Validate starts each error with a key, so that Rollcall can add where it was written.
func (o options) Validate() error {
	switch {
	case o.Path == "":
		return errors.New("path: name a file, as in hostsfile:///etc/hosts")
	case o.Port < 1 || o.Port > 65535:
		return errors.New("port: it must be from 1 to 65535")
	}
	return nil
}

// driver has no Watch, so it is polled, and no Put, so it is read-only.
type driver struct{ options }

func (d driver) Traits() registry.Traits { return registry.Traits{PollInterval: d.Interval} }

func (d driver) Close() error { return nil }

func (d driver) Services(context.Context) ([]string, error) {
	services, err := d.read()
	return slices.Collect(maps.Keys(services)), err
}

// List returns an error if the file cannot be read, so callers keep their last list.
func (d driver) List(_ context.Context, service string) ([]registration.Instance, error) {
	services, err := d.read()
	return services[service], err
}

func (d driver) read() (map[string][]registration.Instance, error) {
	data, err := os.ReadFile(d.Path)
	if err != nil {
		return nil, err
	}
	services := map[string][]registration.Instance{}
	for line := range strings.Lines(string(data)) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 {
			for _, name := range fields[1:] {
				services[name] = append(services[name], registration.Instance{Service: name, Host: fields[0], Port: d.Port})
			}
		}
	}
	return services, nil
}
