package health

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/registration"
)

// Kind is a type of check that a program has linked, such as mysqlcheck.Kind.
// The types tcp and http are always there.
type Kind struct {
	// Type is its name in [Config].
	Type string
	// Defaults, if set, returns the options for what the config leaves unset.
	Defaults func(cfg Config) Options
	// New returns the checker of one address, without connecting. TLS is set in cfg
	// if it is to be used. A checker that holds a connection is an [io.Closer].
	New func(cfg Config, addr string) Checker
}

var shippedTypes = [...]string{"grpc", "http", "mysql", "tcp"}

func builtInKinds() []Kind {
	return []Kind{{
		Type:     "tcp",
		Defaults: func(Config) Options { return Options{Timeout: 500 * time.Millisecond} },
		New:      func(_ Config, addr string) Checker { return TCP{addr} },
	}, {
		Type: "http",
		Defaults: func(Config) Options {
			return Options{Interval: 500 * time.Millisecond, MaxInterval: 5 * time.Second, Smoothing: 0.85}
		},
		New: func(cfg Config, addr string) Checker {
			base := url.URL{Scheme: "http", Host: addr}
			if cfg.TLS.IsSet() {
				base.Scheme = "https"
			}
			return HTTP{base.String() + cmp.Or(cfg.Path, "/"), cfg.Host, cfg.Username, cfg.Password, cfg.TLS}
		},
	}}
}

// Monitor checks instances as a [Config] says, all on one [Scheduler].
type Monitor struct {
	config    Config
	kind      Kind
	scheduler *Scheduler
	callerTLS TLS
}

// NewMonitor returns the monitor for cfg, whose type is tcp, http or one of kinds.
// Its errors wrap [ErrConfig].
func NewMonitor(cfg Config, kinds ...Kind) (*Monitor, error) {
	kind, err := findKind(cfg.Type, slices.Concat(kinds, builtInKinds()))
	if err = cmp.Or(cfg.Validate(), err, cfg.TLS.Validate()); err != nil {
		return nil, fmt.Errorf("%w: health check: %w", ErrConfig, err)
	}
	options := cfg.Options
	if kind.Defaults != nil {
		options = options.or(kind.Defaults(cfg))
	}
	return &Monitor{config: cfg, kind: kind, scheduler: NewScheduler(options)}, nil
}

// WithCallerTLS returns a monitor that, if its config has no TLS settings, checks
// secure instances with those that calls to them use.
func (m *Monitor) WithCallerTLS(settings TLS) *Monitor {
	with := *m
	with.callerTLS = settings
	return &with
}

func findKind(name string, kinds []Kind) (Kind, error) {
	known := slices.Clone(shippedTypes[:])
	for _, kind := range kinds {
		if kind.Type == name && kind.New != nil {
			return kind, nil
		}
		known = append(known, kind.Type)
	}
	switch {
	case name == "":
		return Kind{}, errNoType
	case slices.Contains(shippedTypes[:], name):
		return Kind{}, fmt.Errorf("type: %[1]s is not linked into this program: "+
			"import github.com/rollcall/rollcall/health/%[1]scheck and pass %[1]scheck.Kind", name)
	}
	return Kind{}, fmt.Errorf("type: %.80q is unknown: the nearest is %q (all: %s)",
		name, config.Nearest(name, known), strings.Join(slices.Compact(slices.Sorted(slices.Values(known))), ", "))
}

// Checker returns a new checker for the instance, or [Exempt]. If it is an
// [io.Closer], close it after use.
func (m *Monitor) Checker(instance registration.Instance) Checker {
	cfg := m.config
	names := []string{cmp.Or(instance.ID, instance.DefaultID()), instance.Host, instance.Addr()}
	if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(cfg.Exempt, name) }) {
		return Exempt{}
	}
	instance.Port = cmp.Or(cfg.Port, instance.Ports[cfg.Type], instance.Port)
	if !cfg.TLS.IsSet() && (instance.Secure || m.callerTLS.Enabled) {
		cfg.TLS = m.callerTLS
	}
	cfg.TLS.Enabled = cfg.TLS.Enabled || instance.Secure
	return m.kind.New(cfg, instance.Addr())
}

// Follow checks the instance until ctx ends, as [Scheduler.Follow] does, and then
// closes its checker. Call it on one goroutine for each instance.
func (m *Monitor) Follow(ctx context.Context, instance registration.Instance, changed func(err error)) {
	checker := m.Checker(instance)
	if closer, ok := checker.(io.Closer); ok {
		defer closer.Close()
	}
	m.scheduler.Follow(ctx, checker, changed)
}
