package health

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/config"
)

// ErrConfig marks an error in a configuration.
var ErrConfig = config.ErrInvalid

var errNoType = errors.New("type: it is missing: use tcp, http, grpc or mysql")

// Secret is a password, which never prints. In config, the key password can also be
// given by password_file or password_env. In code, use [NewSecret].
type Secret = config.Secret

// NewSecret returns a secret with a fixed value.
func NewSecret(value string) Secret { return config.NewSecret(value) }

// TLS holds a client's TLS settings: Enabled, CAFile, CertFile, KeyFile and
// ServerName. The files are read for each connection, so they can rotate.
type TLS = config.TLS

// Config describes the check of a service's instances. In YAML, "health: tcp" is
// short for a mapping with only the type.
type Config struct {
	// Type is tcp, http, grpc, mysql or the name of another [Kind].
	Type string `yaml:"type"`
	// Port replaces the instance's port. For grpc, the default is its port of that name.
	Port int `yaml:"port"`
	// TLS is used for secure instances, and for all if any of it is set.
	TLS TLS `yaml:"tls"`
	// Exempt lists instances that always count as healthy, by ID, host or host:port.
	Exempt []string `yaml:"exempt"`

	// Path is what http gets. Empty means /.
	Path string `yaml:"path"`
	// Host replaces the Host header of http.
	Host string `yaml:"host"`
	// Service is the name that grpc asks about. Empty means the whole server.
	Service string `yaml:"service"`
	// Username is the login of mysql, or of http's basic authentication.
	Username string `yaml:"username"`
	// Password goes with Username.
	Password Secret `yaml:"password"`
	// Database is the one that mysql uses.
	Database string `yaml:"database"`
	// Query is what mysql runs. Empty means SELECT 1.
	Query string `yaml:"query"`
	// Writable makes mysql fail on a server with read_only on.
	Writable bool `yaml:"writable"`

	// Options are the schedule. What is unset comes from the type.
	Options Options `yaml:",inline"`
}

// IsSet reports whether the config asks for a check.
func (c Config) IsSet() bool { return c.Type != "" }

// UnmarshalText sets the type.
func (c *Config) UnmarshalText(text []byte) error {
	c.Type = string(text)
	return nil
}

// Validate names a value that is out of range, or a key that the type would ignore.
// [NewMonitor] also checks that the type is linked.
func (c Config) Validate() error {
	shipped := slices.Contains(shippedTypes[:], c.Type)
	for _, key := range []struct {
		name, types string
		set         bool
	}{
		{"path", "http", c.Path != ""},
		{"host", "http", c.Host != ""},
		{"service", "grpc", c.Service != ""},
		{"username", "http or mysql", c.Username != ""},
		{"password", "http or mysql", c.Password.IsSet()},
		{"database", "mysql", c.Database != ""},
		{"query", "mysql", c.Query != ""},
		{"writable", "mysql", c.Writable},
		{"tls", "http, grpc or mysql", c.TLS.IsSet()},
	} {
		if key.set && (!c.IsSet() || shipped && !strings.Contains(key.types, c.Type)) {
			return fmt.Errorf("%s: it needs type %s", key.name, key.types)
		}
	}
	if !c.IsSet() && (c.Port != 0 || len(c.Exempt) > 0 || c.Options != Options{}) {
		return errNoType
	}
	if c.Port < 0 || c.Port > 65535 {
		return fmt.Errorf("port: %d is not from 1 to 65535", c.Port)
	}
	if _, err := url.ParseRequestURI(c.Path); c.Path != "" && (err != nil || c.Path[0] != '/') {
		return errors.New("path: it must start with /, as in /actuator/health, and have no bad escape")
	}
	if c.Type == "mysql" && c.Username == "" {
		return errors.New("username: type mysql needs one")
	}
	return c.Options.Validate()
}
