package rollcall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"time"

	"go.uber.org/fx"

	"github.com/rollcall/rollcall/autoregister"
	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Module adds Rollcall to an fx app, with the backends that its config may name. It
// registers the app's *http.Server after every other start hook, and leaves and
// drains before every other stop hook. Pass it straight to fx.New, in any position.
//
// It provides *[Client], *[Node], [Config], [registry.Discovery], [registry.ServiceRegistry],
// *[loadbalancer.Balancer], *[autoregister.AutoServiceRegistration] and [health.Probes],
// and logs to the app's *slog.Logger if there is one.
func Module(backends ...registry.Backend) fx.Option {
	return fx.Options(
		fx.Decorate(func(real fx.Lifecycle, b *bracket) fx.Lifecycle { return b.decorate(real) }),
		With(Options{Backends: backends}),
		fx.Module("rollcall",
			fx.Provide(
				func() *bracket { return &bracket{} },
				provideConfig, provideNode, provideServiceRegistry,
				(*Node).Client, (*Node).Discovery, (*Node).Balancer, (*Node).Auto, (*Node).Probes,
			),
			fx.Invoke(runNode),
		),
	)
}

// HTTPServer provides and runs an *http.Server for the app's http.Handler, on the
// configured address. Leave it out if the app runs its own server.
func HTTPServer() fx.Option {
	return fx.Module("rollcall-http", fx.Provide((*Node).Server), fx.Invoke(runServer))
}

// Drain keeps the service serving for at least d after it has left the registry, and
// raises fx's stop timeout to fit. Spring Cloud callers need 40 s.
func Drain(d time.Duration) fx.Option {
	return fx.Options(fx.Supply(drainTime(d)), fx.StopTimeout(autoregister.Drain{Min: d}.StopTimeout()))
}

// Configure changes the config in code, after the file and the environment. An app
// takes it once, with any number of functions.
func Configure(changes ...func(*Config)) fx.Option { return fx.Supply(configChanges(changes)) }

// OptionsGroup is the fx value group of [Options], for options that a constructor has to make.
const OptionsGroup = "rollcall.options"

// With adds options, such as a strategy or a kind of health check. Several add up.
func With(options Options) fx.Option {
	return fx.Supply(fx.Annotated{Group: OptionsGroup, Target: options})
}

// Customize changes the instance before it is first registered. Lower orders run first.
func Customize(order int, customize func(*registration.Instance) error) fx.Option {
	return fx.Invoke(func(auto *autoregister.AutoServiceRegistration) {
		auto.Customize(registration.Customizer{Order: order, Customize: customize})
	})
}

// ReadyWhen offers the service to callers only while check passes. For a check that
// has dependencies, invoke a function that calls the AutoServiceRegistration's ReadyWhen.
func ReadyWhen(check func(context.Context) error) fx.Option {
	return fx.Invoke(func(auto *autoregister.AutoServiceRegistration) { auto.ReadyWhen(health.Func(check)) })
}

// OnEvent calls listener before and after the service registers and deregisters.
func OnEvent(listener func(autoregister.Event)) fx.Option {
	return fx.Invoke(func(auto *autoregister.AutoServiceRegistration) { auto.OnEvent(listener) })
}

type (
	drainTime     time.Duration
	configChanges []func(*Config)
)

type configParams struct {
	fx.In
	Changes configChanges `optional:"true"`
	Drain   drainTime     `optional:"true"`
}

func provideConfig(p configParams) (Config, error) {
	return LoadConfig(append(slices.Clip(p.Changes), func(cfg *Config) {
		cfg.Auto.Drain.Min = max(cfg.Auto.Drain.Min, time.Duration(p.Drain))
	})...)
}

type nodeParams struct {
	fx.In
	Config  Config
	Logger  *slog.Logger `optional:"true"`
	Options []Options    `group:"rollcall.options"`
}

func provideNode(p nodeParams) (*Node, error) {
	all := Options{Logger: p.Logger, Strategies: map[string]loadbalancer.Strategy{}}
	for _, options := range p.Options {
		if all.Observer != nil && options.Observer != nil {
			return nil, errors.New("two options set an Observer, and there can be only one")
		}
		all.Observer = cmp.Or(options.Observer, all.Observer)
		all.Logger = cmp.Or(options.Logger, all.Logger)
		all.Backends = append(all.Backends, options.Backends...)
		all.HealthChecks = append(all.HealthChecks, options.HealthChecks...)
		all.InstanceFilters = append(all.InstanceFilters, options.InstanceFilters...)
		all.Filters = append(all.Filters, options.Filters...)
		maps.Copy(all.Strategies, options.Strategies)
	}
	return New(context.Background(), p.Config, all)
}

func provideServiceRegistry(node *Node) (registry.ServiceRegistry, error) {
	if node.registries == nil {
		return nil, errors.New("there is no ServiceRegistry, as both discovery and registering are off")
	}
	return node.registries, nil
}

type runParams struct {
	fx.In
	Lifecycle  fx.Lifecycle // makes the decorator run
	Shutdowner fx.Shutdowner
	Bracket    *bracket
	Node       *Node
	Server     *http.Server `optional:"true"`
}

func runNode(p runParams) {
	node := p.Node
	if p.Server != nil {
		node.Watch(p.Server)
	}
	p.Bracket.inner = fx.Hook{OnStart: node.auto.Start, OnStop: node.Leave}
	p.Bracket.outer = fx.Hook{OnStop: node.Close, OnStart: func(ctx context.Context) error {
		drain := node.config.Auto.Drain
		if timeout, known := stopTimeout(p.Shutdowner); known && !drain.Fits(timeout) {
			return fmt.Errorf("%w: a drain of %s does not fit fx's stop timeout of %s: use rollcall.Drain, or put fx.StopTimeout(%d * time.Second) last",
				ErrConfig, drain.Min, timeout, drain.StopTimeout()/time.Second)
		}
		return node.reach(ctx)
	}}
}

func runServer(lifecycle fx.Lifecycle, shutdowner fx.Shutdowner, server *http.Server) {
	var running *runningServer
	lifecycle.Append(fx.Hook{
		OnStart: func(ctx context.Context) (err error) {
			running, err = startServer(ctx, server, func() { _ = shutdowner.Shutdown(fx.ExitCode(1)) })
			return err
		},
		OnStop: func(ctx context.Context) error { return running.stop(ctx) },
	})
}
