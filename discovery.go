package rollcall

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/internal/checked"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// ErrDiscoveryOff is the error of a look-up while discovery.enabled is false.
var ErrDiscoveryOff = errors.New("discovery is off: set discovery.enabled, or give the peer a fixed address")

func openRegistries(ctx context.Context, cfg Config, backends []registry.Backend, log *slog.Logger) (*registry.Combined, error) {
	options := registry.Options{Logger: log, Grace: cfg.Discovery.Grace, CacheDir: cfg.Discovery.CacheDir}
	var opened []*registry.Registry
	for _, one := range cfg.registries() {
		next, err := registry.Open(ctx, one, options, backends...)
		if err != nil {
			for _, earlier := range opened {
				err = errors.Join(err, earlier.Close(ctx))
			}
			return nil, err
		}
		opened = append(opened, next)
	}
	return registry.Combine(cfg.Discovery.Combine, opened[0], opened[1:]...), nil
}

// viewOf returns the registries as this process is configured to see them.
func viewOf(registries *registry.Combined, cfg Config, filters []func(registration.Instance) bool) registry.Discovery {
	if !cfg.discovers() {
		return noDiscovery{}
	}
	if selector := cfg.Discovery.Filter; selector.String() != routing.Any().String() {
		filters = append(slices.Clip(filters), func(i registration.Instance) bool { return selector.Matches(i.Metadata) })
	}
	if len(filters) == 0 && !cfg.Discovery.PublicAddresses {
		return registries
	}
	return registry.Transform(registries, func(instance *registration.Instance) bool {
		if cfg.Discovery.PublicAddresses {
			*instance = instance.Public()
		}
		return !slices.ContainsFunc(filters, func(keep func(registration.Instance) bool) bool { return !keep(*instance) })
	})
}

// checkedViews returns a view for each peer that has a health check. It is the
// peer's own, as two IDs may name one service and check it differently.
func checkedViews(view registry.Discovery, cfg Config, kinds []health.Kind, log *slog.Logger) (map[string]registry.Discovery, error) {
	views := map[string]registry.Discovery{}
	for id, service := range cfg.Services {
		if !service.Health.IsSet() {
			continue
		}
		monitor, err := health.NewMonitor(service.Health, kinds...)
		if err != nil {
			return nil, fmt.Errorf("services.%s.health: %w", id, err)
		}
		monitor = monitor.WithCallerTLS(service.TLS.Or(cfg.Defaults.TLS))
		views[id] = checked.View(view, monitor, log.With("service", id))
	}
	return views, nil
}

type noDiscovery struct{}

func (noDiscovery) Instances(context.Context, string) ([]registration.Instance, error) {
	return nil, ErrDiscoveryOff
}

func (noDiscovery) Services(context.Context) ([]string, error) { return nil, ErrDiscoveryOff }

func (noDiscovery) Watch(context.Context, string) (<-chan registry.Snapshot, error) {
	return nil, ErrDiscoveryOff
}
