package rollcall

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/rollcall/rollcall/autoregister"
	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// ErrConfig marks an error in the configuration. The message says where it was written.
var ErrConfig = config.ErrInvalid

// Config is the content of rollcall.yaml. It needs a registry; every other zero field is a default.
type Config struct {
	// Self is what the process says about itself: service, weight, metadata and address.
	Self registration.Config `yaml:",inline"`
	// Auto says when the process is registered.
	Auto autoregister.Config `yaml:",inline"`

	// Registry is the registry to use.
	Registry registry.Config `yaml:"registry"`
	// Registries are further ones, after Registry in order of preference.
	Registries []registry.Config `yaml:"registries"`
	// Discovery says how the process sees other services.
	Discovery DiscoveryConfig `yaml:"discovery"`

	// Listen is the address of the server that [HTTPServer] runs; ":8080" if empty.
	Listen string `yaml:"listen"`
	// ListenGRPC is the address of the server that package rollcallgrpc runs: see [Config.GRPCAddress].
	ListenGRPC string `yaml:"listen_grpc"`
	// ListenTLS makes those servers serve TLS.
	ListenTLS ServerTLS `yaml:"listen_tls"`

	// Services holds the settings for single peers, by service ID. A peer needs none.
	Services map[string]ServiceConfig `yaml:"services"`
	// Defaults holds the settings for every peer that does not have its own.
	Defaults loadbalancer.Settings `yaml:"defaults"`
	// Routing holds the routing settings of the whole process.
	Routing routing.Config `yaml:"routing"`

	source func() *source // nil unless loaded; a function, so that no verb prints the environment
}

// ServiceConfig holds the settings for one peer.
type ServiceConfig struct {
	loadbalancer.ServiceConfig `yaml:",inline"`
	// Health makes this process check the peer's instances, and call only those that pass.
	Health health.Config `yaml:"health"`
}

// DiscoveryConfig says how the process sees other services.
type DiscoveryConfig struct {
	// Enabled set to false leaves only the peers that have a fixed address.
	Enabled *bool `yaml:"enabled"`
	// Combine says how several registries' lists become one; union if empty.
	Combine registry.CombineMode `yaml:"combine"`
	// Filter hides every instance, of any service, whose metadata it does not match.
	Filter routing.Selector `yaml:"filter"`
	// PublicAddresses calls instances at their public address, where they announce one.
	PublicAddresses bool `yaml:"public_addresses"`
	// Grace is how long instances that are missing after an outage stay listed; 1 min if zero.
	Grace time.Duration `yaml:"grace"`
	// CacheDir is where the last lists are saved, for a start during an outage.
	CacheDir string `yaml:"cache_dir"`
}

// Validate checks what no single part can.
func (c Config) Validate() error {
	if _, err := c.listenAddress(); err != nil {
		return fmt.Errorf("listen: %w", err)
	}
	if _, err := parseListen(cmp.Or(c.ListenGRPC, "0")); err != nil {
		return fmt.Errorf("listen_grpc: %w", err)
	}
	if c.Registry.IsZero() && len(c.Registries) > 0 && config.HasKeys(c.Registry.Options) {
		return errors.New("registry: it has options but no url: put them in an item of registries, or in ROLLCALL_REGISTRIES_0_<OPTION>")
	}
	return c.balancer().Validate()
}

func (c Config) discovers() bool { return c.Discovery.Enabled == nil || *c.Discovery.Enabled }

func (c Config) registers() bool { return c.Self.Service != "" && c.Auto.Registers() }

func (c Config) registries() []registry.Config {
	if c.Registry.IsZero() && len(c.Registries) > 0 {
		return c.Registries
	}
	return append([]registry.Config{c.Registry}, c.Registries...)
}

func (c Config) balancer() loadbalancer.Config {
	services := make(map[string]loadbalancer.ServiceConfig, len(c.Services))
	for id, service := range c.Services {
		services[id] = service.ServiceConfig
	}
	return loadbalancer.Config{Services: services, Defaults: c.Defaults, Routing: c.Routing}
}

// LoadConfig reads the file that ROLLCALL_CONFIG names, or else rollcall.yaml if
// it is there, then the ROLLCALL_ variables, and then applies the given changes.
func LoadConfig(changes ...func(*Config)) (Config, error) {
	return LoadConfigFile(os.Getenv("ROLLCALL_CONFIG"), changes...)
}

// LoadConfigFile is [LoadConfig] for a file of your choice. An empty path means
// rollcall.yaml, if it is there.
func LoadConfigFile(path string, changes ...func(*Config)) (Config, error) {
	from := &source{path: cmp.Or(path, "rollcall.yaml"), environ: os.Environ(), changes: changes}
	data, err := config.ReadFile(from.path)
	if path == "" && errors.Is(err, fs.ErrNotExist) {
		from.path = ""
	} else if err != nil {
		return Config{}, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	from.data = data
	return from.decode(data)
}

// source is where a Config came from, so that it can be read again after an edit.
type source struct {
	path    string // empty if there is no file
	data    []byte // as first read
	environ []string
	changes []func(*Config)
}

func (s *source) decode(file []byte) (Config, error) {
	cfg := Config{source: func() *source { return s }}
	loader := config.NewLoader(&cfg)
	if err := loader.YAML(s.path, file); err != nil {
		return Config{}, err
	}
	if err := loader.Environ("ROLLCALL_", s.environ); err != nil {
		return Config{}, err
	}
	for _, change := range s.changes {
		change(&cfg)
	}
	return cfg, loader.Validate()
}
