package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/config"
)

// ErrConfig marks an error in a configuration. The message says where it was written.
var ErrConfig = config.ErrInvalid

// Secret is a password or a token, which never prints. Reveal returns its value,
// and IsSet whether it has one. As an option with the key password, it can also
// be given by password_file, which is read at each Reveal, or by password_env.
type Secret = config.Secret

// BackendOptions are a backend's own options, kept as written until the backend is
// known. Set(key, value) adds one, such as "namespace" or "tls.ca_file".
type BackendOptions = config.Deferred

// Backend is a kind of registry that a program has linked, such as nacos.Backend.
type Backend struct {
	scheme string
	open   func(context.Context, Config, []config.Parameter, *slog.Logger) (driver Driver, scope string, err error)
}

// NewBackend returns the backend for URLs with the given scheme. O is a struct of
// options with yaml tags, which starts as defaults and is filled in from the URL,
// the file and the environment. A URL's hosts go to the key servers, its user and
// password to username and password, and its path to path. If O has a method
// Validate() error, it is called.
//
// open must not wait for a server: a service may start during an outage.
func NewBackend[O any](scheme string, defaults O, open func(ctx context.Context, options O, log *slog.Logger) (Driver, error)) Backend {
	return Backend{scheme, func(ctx context.Context, cfg Config, parameters []config.Parameter, log *slog.Logger) (Driver, string, error) {
		options := defaults
		written, err := config.DecodeDeferred(cfg.Options, "registry", parameters, &options)
		if err != nil {
			return nil, "", err
		}
		driver, err := open(ctx, options, log)
		return driver, written, err
	}}
}

// Scheme returns the scheme of the backend's URLs.
func (b Backend) Scheme() string { return b.scheme }

// Config names a registry. In YAML it is a URL, or a mapping that holds url or
// backend beside the backend's own options.
type Config struct {
	// URL has the form scheme://user:password@host:port,host:port/path?option=value.
	URL string `yaml:"url"`
	// Backend is the scheme, for when there is no URL.
	Backend string `yaml:"backend"`
	// Options are the backend's own. The URL overrides those from a file, and those
	// from variables and code override the URL.
	Options BackendOptions
}

// UnmarshalText sets the URL. Options that a file gave for another backend are dropped.
func (c *Config) UnmarshalText(text []byte) error {
	before := c.scheme()
	c.URL, c.Backend = strings.TrimSpace(string(text)), ""
	if before != "" && before != c.scheme() {
		c.Options = config.WithoutWritten(c.Options)
	}
	return nil
}

// IsZero reports whether the config names no registry.
func (c Config) IsZero() bool { return c.URL == "" && c.Backend == "" }

// String returns the backend and the servers that the URL names, and no credentials.
func (c Config) String() string {
	location, _ := parseURL(c.URL)
	return c.scheme() + "://" + location.shownServers()
}

// GoString hides credentials, like String.
func (c Config) GoString() string { return c.String() }

// MarshalText hides credentials, like String, from loggers that write JSON.
func (c Config) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

func (c Config) scheme() string {
	if scheme, _, ok := strings.Cut(c.URL, "://"); ok {
		return strings.ToLower(scheme)
	}
	return strings.ToLower(c.Backend)
}

// Open returns the registry that cfg names, on one of the given backends. It does
// not wait for a server: [Registry.Ping] does.
func Open(ctx context.Context, cfg Config, options Options, backends ...Backend) (*Registry, error) {
	backend, location, err := cfg.resolve(backends)
	if err != nil {
		return nil, config.InvalidAt(cfg.Options, "registry", err)
	}
	log := cmp.Or(options.Logger, slog.Default()).With("registry", cmp.Or(options.Name, cfg.String()))
	driver, scope, err := backend.open(ctx, cfg, location.parameters, log)
	if errors.Is(err, ErrConfig) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", cfg, err)
	}
	options.Name = cmp.Or(options.Name, backend.scheme+"://"+cmp.Or(location.shownServers(), traitsOf(driver).Server))
	options.scope = scope
	return New(driver, options), nil
}

// shippedSchemes are the backends under adapters/, each in the package of that name.
var shippedSchemes = [...]string{"consul", "dns", "etcd", "gossip", "local", "memory", "nacos", "redis", "static"}

func (c Config) resolve(backends []Backend) (Backend, location, error) {
	if c.IsZero() {
		return Backend{}, location{}, errors.New("none is set: give the key registry or ROLLCALL_REGISTRY a URL " +
			"such as nacos://127.0.0.1:8848, or local:// for processes on this machine, with no server")
	}
	place, err := parseURL(c.URL)
	if err != nil {
		return Backend{}, place, err
	}
	scheme := c.scheme()
	if c.Backend != "" && !strings.EqualFold(c.Backend, scheme) {
		return Backend{}, place, fmt.Errorf("backend is %q, but the url is for %q", c.Backend, scheme)
	}
	known := slices.Clone(shippedSchemes[:])
	for _, backend := range backends {
		if backend.scheme == scheme {
			return backend, place, nil
		}
		known = append(known, backend.scheme)
	}
	if slices.Contains(shippedSchemes[:], scheme) {
		return Backend{}, place, fmt.Errorf("the %[1]s backend is not linked into this program: "+
			"import github.com/rollcall/rollcall/adapters/%[1]s and pass %[1]s.Backend", scheme)
	}
	return Backend{}, place, fmt.Errorf("unknown backend %q: the nearest is %q (all: %s)",
		scheme, config.Nearest(scheme, known), strings.Join(slices.Compact(slices.Sorted(slices.Values(known))), ", "))
}
