// Package rollcall registers a service when its HTTP server starts, takes it out
// before the server stops, and calls its peers by service ID:
//
//	fx.New(
//		rollcall.Module(adapters.All()...),
//		rollcall.HTTPServer(),
//		fx.Provide(func(peers *rollcall.Client) http.Handler { ... peers.Get("http://inventory/items") ... }),
//	).Run()
//
// The registry is chosen in rollcall.yaml or ROLLCALL_REGISTRY. Without fx, use [New].
package rollcall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/rollcall/rollcall/autoregister"
	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Client is an HTTP client whose URLs have a service ID for their host. Its
// Transport is a plain [http.RoundTripper], for a reverse proxy or a generated client.
type Client struct{ *http.Client }

// Options hold what config cannot: code.
type Options struct {
	// Backends are those that the config may name.
	Backends []registry.Backend
	// Logger gets changes of state. Nil means [slog.Default].
	Logger *slog.Logger
	// HealthChecks are the kinds beyond tcp and http that the config may name, such as mysqlcheck.Kind.
	HealthChecks []health.Kind
	// InstanceFilters hide an instance from all of discovery by returning false.
	InstanceFilters []func(registration.Instance) bool
	// Strategies are strategies of your own, under the names that the config uses.
	Strategies map[string]loadbalancer.Strategy
	// Filters hide instances from calls, and show by name in errors and explanations.
	Filters []loadbalancer.Filter
	// Observer is told of calls and ejections.
	Observer *loadbalancer.Observer
}

// Node is one process's part in the fleet: its registration, its view of its peers
// and its client. [Module] runs one. Without fx, call [Node.Serve], or else [Node.Start],
// [Node.Leave] and [Node.Close] around a server of your own.
type Node struct {
	config     Config
	log        *slog.Logger
	registries *registry.Combined // nil if the process neither registers nor discovers
	discovery  registry.Discovery
	balancer   *loadbalancer.Balancer
	client     *Client
	auto       *autoregister.AutoServiceRegistration

	stopReloading context.CancelFunc
	reloading     sync.WaitGroup
}

// New returns a node whose client is ready for calls. It waits for no server and
// registers nothing yet.
func New(ctx context.Context, cfg Config, options Options) (*Node, error) {
	if err := config.NewLoader(&cfg).Validate(); err != nil {
		return nil, err
	}
	n := &Node{config: cfg, log: cmp.Or(options.Logger, slog.Default())}
	var err error
	if cfg.registers() || cfg.discovers() {
		if n.registries, err = openRegistries(ctx, cfg, options.Backends, n.log); err != nil {
			return nil, err
		}
	}
	n.discovery = viewOf(n.registries, cfg, options.InstanceFilters)
	if n.balancer, err = n.newBalancer(options); err != nil {
		n.closeRegistries(ctx)
		return nil, err
	}
	n.client = &Client{n.balancer.Client()}

	if cfg.Discovery.CacheDir != "" && cfg.Auto.FailFast == nil {
		cfg.Auto.FailFast = new(false) // The cache is there to start during an outage.
	}
	n.auto = autoregister.New(publishing{n.registries, n}, cfg.Self, cfg.Auto, n.log)
	n.followConfigFile()
	return n, nil
}

func (n *Node) newBalancer(options Options) (*loadbalancer.Balancer, error) {
	views, err := checkedViews(n.discovery, n.config, options.HealthChecks, n.log)
	if err != nil {
		return nil, err
	}
	return loadbalancer.New(n.discovery, n.config.balancer(), loadbalancer.Options{
		Self: n.labelled(n.config.Self.Instance()), Logger: n.log, Discoveries: views,
		Strategies: options.Strategies, Filters: options.Filters, Observer: *cmp.Or(options.Observer, &loadbalancer.Observer{}),
	})
}

// Client returns the client that calls peers by service ID.
func (n *Node) Client() *Client { return n.client }

// Balancer returns what chooses instances, for protocols other than HTTP and for changing rules.
func (n *Node) Balancer() *loadbalancer.Balancer { return n.balancer }

// Discovery returns the process's view of the registry, with its filters applied.
func (n *Node) Discovery() registry.Discovery { return n.discovery }

// Registries returns the registries, or nil if the process neither registers nor discovers.
func (n *Node) Registries() *registry.Combined { return n.registries }

// Auto returns the process's own registration: its readiness checks, customizers,
// events, status and live changes.
func (n *Node) Auto() *autoregister.AutoServiceRegistration { return n.auto }

// Probes returns handlers for Kubernetes probes and Spring's /actuator/health, which follow the process's readiness.
func (n *Node) Probes() health.Probes { return health.Probes{Ready: n.auto.Ready} }

// Middleware lets a drain see the handler's calls, and carries their route on to
// the calls that they make. [Node.Watch] adds it; use it for a server that a framework hides.
func (n *Node) Middleware(next http.Handler) http.Handler {
	return n.auto.Traffic().Middleware(n.balancer.Router().Middleware(next))
}

// Watch makes a server, which has not started yet, the one to register.
func (n *Node) Watch(server *http.Server) {
	watched := autoregister.HTTP(server, n.Middleware)
	if n.config.ListenTLS != (ServerTLS{}) && n.config.Self.Advertise.Secure == nil {
		watched = tlsOnly{watched}
	}
	n.auto.AddServer(watched)
}

// Start checks that the registry can be reached, waits until the server listens,
// and registers. Start the server before it, or beside it.
func (n *Node) Start(ctx context.Context) error {
	if err := n.reach(ctx); err != nil {
		return err
	}
	return n.auto.Start(ctx)
}

// reach fails the start if the registry is out of reach, unless the config says to go on.
func (n *Node) reach(ctx context.Context) error {
	if n.registries == nil || !n.config.Auto.FailsFast() {
		return nil
	}
	hasCache := n.config.Discovery.CacheDir != "" && n.config.Auto.FailFast == nil
	patience := deadline.Registry
	if hasCache {
		patience = time.Second
	}
	ctx, cancel := deadline.Within(ctx, patience)
	defer cancel()
	err := n.registries.Ping(ctx)
	switch {
	case err == nil || errors.Is(err, registry.ErrDenied):
		return err
	case hasCache:
		n.log.Warn("starting without the registry, from the cached lists", "error", err)
		return nil
	}
	return fmt.Errorf("%w; to start without the registry, set fail_fast: false", err)
}

// Leave takes the process out of the registry and returns once its callers have
// heard. Stop the server after it.
func (n *Node) Leave(ctx context.Context) error { return n.auto.Stop(ctx) }

// Close ends the client and frees everything. It leaves first, if that has not been done.
func (n *Node) Close(ctx context.Context) error {
	err := n.Leave(ctx)
	n.stopReloading()
	n.reloading.Wait()
	n.balancer.Close()
	n.closeRegistries(ctx)
	return err
}

// closeRegistries only logs a failure: records expire, and a deploy during an outage is no crash.
func (n *Node) closeRegistries(ctx context.Context) {
	if n.registries == nil {
		return
	}
	ctx, cancel := deadline.ForCleanup(ctx, time.Second)
	defer cancel()
	if err := n.registries.Close(ctx); err != nil {
		n.log.Warn("could not close the registry cleanly", "error", err)
	}
}
