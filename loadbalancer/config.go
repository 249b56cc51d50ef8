package loadbalancer

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Config holds the settings for calls to other services. The zero value is ready to use.
type Config struct {
	// Services holds the settings for single peers, by service ID. A peer needs none.
	Services map[string]ServiceConfig `yaml:"services"`
	// Defaults holds the settings for every peer that does not have its own.
	Defaults Settings `yaml:"defaults"`
	// Routing holds the routing settings of the whole process.
	Routing routing.Config `yaml:"routing"`
}

// ServiceConfig holds the settings for one peer.
type ServiceConfig struct {
	// Name is the peer's name in the registry, if that is not its service ID.
	Name string `yaml:"name"`
	// Group is the peer's Nacos group, if that is not this process's.
	Group string `yaml:"group"`
	// BasePath goes in front of the path of every HTTP request.
	BasePath string `yaml:"base_path"`
	// Address takes every call, in place of the registry's instances and whatever
	// the route: host:port, or an http or https URL with no path.
	Address string `yaml:"address"`
	// Routing holds the peer's selectors and rules.
	Routing routing.ServiceConfig `yaml:"routing"`
	// Settings override [Config.Defaults] one by one.
	Settings `yaml:",inline"`
}

// Settings say how calls are balanced, repeated and sent. A zero field means the default.
type Settings struct {
	// Strategy names a built-in strategy or one of [Options.Strategies]. The default is [Adaptive].
	Strategy string `yaml:"strategy"`
	// Hash tunes [ConsistentHash].
	Hash HashConfig `yaml:"hash"`
	// Subset is the most instances that this process calls. The default, 0, is all.
	Subset *int `yaml:"subset"`
	// SlowStart is how long a new instance takes to reach its full weight. The default is 0.
	SlowStart *time.Duration `yaml:"slow_start"`
	// PreferZone keeps calls in this process's Nacos cluster and zone. The default is true.
	PreferZone *bool `yaml:"prefer_zone"`

	// Retries is how often a call may be sent again. The default is 2, and 0 means one attempt only.
	Retries *int `yaml:"retries"`
	// RetryWrites declares every call safe to run twice, as a read is.
	RetryWrites *bool `yaml:"retry_writes"`
	// RetryBudget is the number of retries that each call earns the service. The default is 0.1.
	RetryBudget *float64 `yaml:"retry_budget"`
	// Ejection says when an instance that answers with errors is left out.
	Ejection EjectionConfig `yaml:"ejection"`
	// FreezeTimeout is how long a silent instance has to answer a probe. The
	// default is 300 ms, and 0 turns the detection of frozen instances off.
	FreezeTimeout *time.Duration `yaml:"freeze_timeout"`

	// ConnectTimeout bounds connecting to one instance, TLS included. The default is 3 s.
	ConnectTimeout time.Duration `yaml:"connect_timeout"`
	// TLS applies to secure instances. With Enabled, every instance counts as secure.
	TLS registry.TLS `yaml:"tls"`
	// Host is the Host header of requests that set none: [HostInstance], the default, or [HostService].
	Host string `yaml:"host"`
	// H2C speaks HTTP/2 to plain instances, which must all understand it.
	H2C *bool `yaml:"h2c"`
}

// The values of [Settings.Host].
const (
	HostInstance = "instance" // the address of the instance called
	HostService  = "service"  // the host of the request's URL
)

// HashConfig says where a call holds its key. The first that is present counts,
// and a key from [WithHashKey] comes before them.
type HashConfig struct {
	// Header is the name of a header.
	Header string `yaml:"header"`
	// Cookie is the name of a cookie.
	Cookie string `yaml:"cookie"`
	// MaxLoad is how many times its share of the calls in flight an instance
	// takes before its keys overflow. The default is 1.5, and 0 means no bound.
	MaxLoad *float64 `yaml:"max_load"`
}

// EjectionConfig says when an instance that answers with errors is left out, and for how long.
type EjectionConfig struct {
	// Failures in a row eject an instance. The default is 5, and 0 means that errors never do.
	Failures *int `yaml:"failures"`
	// Time is the first time-out, which doubles with each failed trial. The default is 1 s.
	Time time.Duration `yaml:"time"`
	// MaxTime is the longest time-out. The default is 30 s.
	MaxTime time.Duration `yaml:"max_time"`
	// PanicThreshold is the share of instances that must be left for ejection to hold. The default is 0.3.
	PanicThreshold *float64 `yaml:"panic_threshold"`
}

// Validate checks the service IDs. Each value has a Validate of its own.
func (c Config) Validate() error {
	for id := range c.Services {
		if err := registration.ValidateService(id); err != nil {
			return fmt.Errorf("services: %w", err)
		}
	}
	return nil
}

// Validate names the first setting that is out of range.
func (c ServiceConfig) Validate() error {
	for key, name := range map[string]string{"name": c.Name, "group": c.Group} {
		if err := registration.ValidateService(name); name != "" && err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	if _, err := c.basePath(); err != nil {
		return err
	}
	if _, err := c.fixedInstance(""); c.Address != "" && err != nil {
		return err
	}
	return c.Settings.Validate()
}

// Validate names the first setting that is out of range.
func (s Settings) Validate() error {
	if s.Host != "" && s.Host != HostInstance && s.Host != HostService {
		return fmt.Errorf("host is %.80q: use %s or %s", s.Host, HostInstance, HostService)
	}
	if load := valueOr(s.Hash.MaxLoad, 0); load != 0 {
		if err := within("hash.max_load", &load, 1, 1000); err != nil {
			return err
		}
	}
	const day = 24 * time.Hour
	return cmp.Or(
		within("subset", s.Subset, 0, 1_000_000),
		within("slow_start", s.SlowStart, 0, day),
		within("retries", s.Retries, 0, maxAttempts-1),
		within("retry_budget", s.RetryBudget, 0, maxAttempts),
		within("freeze_timeout", s.FreezeTimeout, 0, day),
		within("connect_timeout", &s.ConnectTimeout, 0, day),
		within("ejection.failures", s.Ejection.Failures, 0, 1_000_000),
		within("ejection.time", &s.Ejection.Time, 0, day),
		within("ejection.max_time", &s.Ejection.MaxTime, 0, day),
		within("ejection.panic_threshold", s.Ejection.PanicThreshold, 0, 1),
	)
}

func within[T cmp.Ordered](key string, value *T, low, high T) error {
	if value == nil || *value >= low && *value <= high {
		return nil
	}
	return fmt.Errorf("%s is %v, and must be from %v to %v", key, *value, low, high)
}

// basePath returns the base path with a leading slash and no trailing one, or an empty path.
func (c ServiceConfig) basePath() (*url.URL, error) {
	path := strings.Trim(c.BasePath, "/")
	if path == "" {
		return &url.URL{}, nil
	}
	parsed, err := url.Parse("/" + path)
	if err != nil || strings.ContainsAny(path, "?#") || strings.Contains(path, "://") {
		return nil, errors.New("base_path must be a URL path, such as /api")
	}
	return parsed, nil
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// fixedInstance returns the instance that Address stands for. Errors leave the
// address out, as it may hold a password.
func (c ServiceConfig) fixedInstance(service string) (registration.Instance, error) {
	address := c.Address
	if !strings.Contains(address, "://") {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return registration.Instance{}, errors.New("address needs a port, as in localhost:8080")
		}
		address = registration.Instance{Secure: c.TLS.IsSet()}.Scheme() + "://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || defaultPorts[parsed.Scheme] == "" || parsed.User != nil || strings.Trim(parsed.RequestURI(), "/") != "" {
		return registration.Instance{}, errors.New("address must be host:port, or an http or https URL with no user and no path (see base_path)")
	}
	instance := registration.Instance{Service: service, Host: parsed.Hostname(), Secure: parsed.Scheme == "https"}
	instance.Port, _ = strconv.Atoi(cmp.Or(parsed.Port(), defaultPorts[parsed.Scheme]))
	if err := instance.ValidateAddress(); err != nil {
		return registration.Instance{}, fmt.Errorf("address: %w", err)
	}
	return instance, nil
}
