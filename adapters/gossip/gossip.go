// Package gossip is a registry with no server: the processes form a cluster, and
// each knows the instances of all.
//
//	registry: gossip://127.0.0.1:17946-17955            # on one machine
//	registry: gossip://seed1,seed2?key_file=/run/key    # on a network
//
// [ClusterOf] gives the application the cluster's members, events and keys.
package gossip

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/rollcall/rollcall/registry"
)

// Backend opens gossip:// URLs. For the option seeds_from, use [WithSeedBackends].
var Backend = WithSeedBackends()

// WithSeedBackends returns a gossip backend whose option seeds_from may name any
// of the given backends, such as dns.Backend. Pass it in place of [Backend].
func WithSeedBackends(sources ...registry.Backend) registry.Backend {
	return registry.NewBackend("gossip", defaultOptions(), func(ctx context.Context, o options, log *slog.Logger) (registry.Driver, error) {
		plan, err := o.plan()
		if err != nil {
			return nil, err
		}
		if plan.seedRegistry, err = openSeedRegistry(ctx, o.SeedsFrom, sources, log); err != nil {
			return nil, err
		}
		d, err := open(ctx, plan, log)
		if err != nil {
			plan.closeSeedRegistry()
			return nil, err
		}
		return d, nil
	})
}

func open(ctx context.Context, plan plan, log *slog.Logger) (*driver, error) {
	place, err := bind(ctx, plan, log)
	if err != nil {
		return nil, err
	}
	n, err := startNode(plan, place, log)
	if err != nil {
		return nil, err
	}
	return &driver{n}, nil
}

func openSeedRegistry(ctx context.Context, location registry.Secret, sources []registry.Backend, log *slog.Logger) (*registry.Registry, error) {
	url, err := location.Reveal()
	if err != nil || url == "" {
		return nil, err
	}
	if len(sources) == 0 {
		return nil, fmt.Errorf("%w: seeds_from: gossip was given no other backend: "+
			"in place of gossip.Backend, pass for instance gossip.WithSeedBackends(dns.Backend)", registry.ErrConfig)
	}
	source, err := registry.Open(ctx, registry.Config{URL: url}, registry.Options{Logger: log}, sources...)
	if err != nil {
		return nil, fmt.Errorf("seeds_from: %w", err)
	}
	return source, nil
}
