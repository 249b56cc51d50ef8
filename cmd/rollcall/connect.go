package main

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/term"
	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/health/grpccheck"
	"github.com/rollcall/rollcall/health/mysqlcheck"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registry"
)

var healthKinds = []health.Kind{grpccheck.Kind, mysqlcheck.Kind}

func (a *app) configPath() string { return cmp.Or(a.configFile, os.Getenv("ROLLCALL_CONFIG")) }

// load reads the config as a service would, with the flags on top.
func (a *app) load(changes ...func(*rollcall.Config)) (rollcall.Config, error) {
	return rollcall.LoadConfigFile(a.configPath(), append([]func(*rollcall.Config){func(cfg *rollcall.Config) {
		if a.registryURL != "" {
			_ = cfg.Registry.UnmarshalText([]byte(a.registryURL)) // Open checks it.
			cfg.Registries = nil
		}
	}}, changes...)...)
}

// asVisitor keeps the command from acting as the service whose config it reads:
// it does not register, share that service's cache, or take its gossip port.
func asVisitor(cfg *rollcall.Config) {
	cfg.Auto.Register = new(false)
	cfg.Discovery.Enabled, cfg.Discovery.CacheDir = nil, ""
	cfg.ListenTLS = rollcall.ServerTLS{}
	setOption(cfg, "gossip", "guest", "true")
}

// withoutServiceTags is for writing a record that is not the service's own. Proxies
// such as Fabio route by Consul's tags, whatever a record's name.
func withoutServiceTags(cfg *rollcall.Config) {
	for key, value := range map[string]string{"tags": "[]", "check.http": "", "check.interval": "5s", "check.timeout": "3s", "check.tls_skip_verify": "false"} {
		setOption(cfg, "consul", key, value)
	}
}

func setOption(cfg *rollcall.Config, scheme, key, value string) {
	all := []*registry.Config{&cfg.Registry}
	for i := range cfg.Registries {
		all = append(all, &cfg.Registries[i])
	}
	for _, one := range all {
		if strings.HasPrefix(one.String(), scheme+"://") {
			one.Options.Set(key, value)
		}
	}
}

// registryOnly drops the settings of calls, so that a missing rules file or certificate does not stop a listing.
func registryOnly(cfg *rollcall.Config) {
	cfg.Defaults, cfg.Routing = loadbalancer.Settings{}, routing.Config{}
	for id, peer := range cfg.Services {
		cfg.Services[id] = rollcall.ServiceConfig{ServiceConfig: loadbalancer.ServiceConfig{Name: peer.Name, Group: peer.Group}}
	}
}

// session is the command's own node, which is never started.
type session struct {
	fleet.Fleet
	node *rollcall.Node
}

// open waits for no server.
func (a *app) open(ctx context.Context, options rollcall.Options, changes ...func(*rollcall.Config)) (*session, error) {
	cfg, err := a.load(append(changes, asVisitor)...)
	if err != nil {
		return nil, err
	}
	options.Backends, options.HealthChecks = adapters.All(), healthKinds
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.Strategies = standIns(cfg)
	node, err := rollcall.New(ctx, cfg, options)
	if err != nil {
		return nil, exitError{exitUsage, err}
	}
	var first sync.Once // One cause tends to repeat for every service.
	warn := func(err error) { first.Do(func() { a.notef("warning: %v", err) }) }
	return &session{fleet.Fleet{Combined: node.Registries(), Timeout: a.timeout, Warn: warn}, node}, nil
}

// withRegistry runs use once the registry has answered.
func (a *app) withRegistry(ctx context.Context, use func(*session) error) error {
	s, err := a.open(ctx, rollcall.Options{}, registryOnly)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.Connect(ctx); err != nil {
		return err
	}
	return use(s)
}

func (s *session) close() { _ = s.node.Close(context.Background()) } // It has a limit of its own, and nothing to leave.

// registryName applies the config's name and group for a peer.
func (s *session) registryName(service string) string {
	peer := s.node.Config().Services[service]
	return registry.InGroup(peer.Group, cmp.Or(peer.Name, service))
}

// standIns returns round robin for each strategy that only the service's own code has.
func standIns(cfg rollcall.Config) map[string]loadbalancer.Strategy {
	names := []string{cfg.Defaults.Strategy}
	for _, peer := range cfg.Services {
		names = append(names, peer.Strategy)
	}
	strategies := map[string]loadbalancer.Strategy{}
	for _, name := range names {
		balancer, err := loadbalancer.New(nil, loadbalancer.Config{Defaults: loadbalancer.Settings{Strategy: name}}, loadbalancer.Options{})
		if err == nil {
			balancer.Close()
		} else {
			strategies[name] = func([]loadbalancer.Candidate) loadbalancer.Picker { return nil }
		}
	}
	return strategies
}

// complete offers what list returns. A shell is given nothing that it would have to escape from a terminal.
func (a *app) complete(ctx context.Context, list func(*session) []string) (offers []string, _ cobra.ShellCompDirective) {
	_ = a.withRegistry(ctx, func(s *session) error {
		for _, offer := range list(s) {
			// Bash's completion expands what it is offered.
			if term.Line(offer) == offer && !strings.ContainsAny(offer, " $`\\\"'(){}<>|&;!*?~") {
				offers = append(offers, offer)
			}
		}
		return nil
	})
	return offers, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeService(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.complete(command.Context(), func(s *session) []string {
		names, _ := s.Names(command.Context())
		return names
	})
}
