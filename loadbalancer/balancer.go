// Package loadbalancer decides which instance of a service gets a call, and
// hides a bad instance from the caller.
//
// A [Balancer] follows each service that is called. [Balancer.Client] and
// [Balancer.Transport] call services over HTTP, [Balancer.DialContext] connects to
// them for any other protocol, and [Balancer.Bind] is for adding a protocol.
package loadbalancer

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Options holds what a [Balancer] needs besides its config. The zero value is ready to use.
type Options struct {
	// Self is this process. Its service and metadata steer routing and zone
	// preference. Its ID, or else the machine's name, chooses its subsets.
	Self registration.Instance
	// Logger gets changes of state. Nil means [slog.Default].
	Logger *slog.Logger
	// Discoveries holds, by service ID, discoveries that single peers use in place of the balancer's.
	Discoveries map[string]registry.Discovery
	// Strategies holds strategies of your own, under the names that the config uses.
	Strategies map[string]Strategy
	// Filters hide instances from all calls.
	Filters []Filter
	// Observer is told of calls and ejections.
	Observer Observer
}

// Filter hides instances, before routing. No fallback and no panic brings them back.
type Filter struct {
	// Name stands for the filter in errors and explanations.
	Name string
	// Keep is asked about every instance whenever the service's list changes. It
	// must not modify the instance's maps.
	Keep func(service string, instance registration.Instance) bool
}

// Balancer spreads calls over the instances of services. It is safe for concurrent use.
type Balancer struct {
	discovery  registry.Discovery
	router     *routing.Router
	policies   map[string]*policy
	defaults   *policy
	place      atomic.Pointer[place] // of this process
	subsetSeed uint64
	filters    []Filter
	observer   Observer
	log        *slog.Logger
	born       time.Time
	watchdog   watchdog

	transport func() *Transport
	tcpMu     sync.Mutex
	tcp       map[string]*Binding // by port name

	life    context.Context // ends at Close
	end     context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	bindings []*Binding
}

// New returns a balancer over the services of a discovery. With a nil discovery
// it can call only peers that have a fixed address.
func New(discovery registry.Discovery, cfg Config, opts Options) (*Balancer, error) {
	b := &Balancer{
		discovery: discovery,
		policies:  make(map[string]*policy, len(cfg.Services)),
		filters:   slices.Clone(opts.Filters),
		observer:  opts.Observer,
		log:       cmp.Or(opts.Logger, slog.Default()),
		born:      time.Now(),
	}
	if err := cmp.Or(cfg.Validate(), opts.validate()); err != nil {
		return nil, err
	}
	var err error
	if b.defaults, err = newPolicy("", ServiceConfig{Settings: cfg.Defaults}, Settings{}, opts.Strategies); err != nil {
		return nil, fmt.Errorf("defaults: %w", err)
	}
	routes := make(map[string]routing.ServiceConfig, len(cfg.Services))
	for id, service := range cfg.Services {
		if b.policies[id], err = newPolicy(id, service, cfg.Defaults, opts.Strategies); err != nil {
			return nil, fmt.Errorf("services.%s: %w", id, err)
		}
		b.policies[id].discovery = opts.Discoveries[id]
		routes[id] = service.Routing
	}
	if b.router, err = routing.New(cfg.Routing, routes, routing.Options{Self: opts.Self, Logger: b.log}); err != nil {
		return nil, err
	}

	machine, _ := os.Hostname() // Without a name, subsets are still valid, only less spread.
	b.subsetSeed = xxhash.Sum64String(cmp.Or(opts.Self.ID, opts.Self.Service+"@"+machine))
	b.SetPlace(opts.Self.Metadata)
	b.life, b.end = context.WithCancel(context.Background())
	b.watchdog.balancer = b
	b.transport = sync.OnceValue(func() *Transport { return b.NewTransport(TransportOptions{}) })
	b.tcp = map[string]*Binding{}
	return b, nil
}

func (o Options) validate() error {
	for name, strategy := range o.Strategies {
		if strategy == nil {
			return fmt.Errorf("strategy %q is nil", name)
		}
	}
	for _, filter := range o.Filters {
		if filter.Keep == nil {
			return fmt.Errorf("filter %q has no Keep function", filter.Name)
		}
	}
	return nil
}

// Router returns the router that the balancer asks about each call.
func (b *Balancer) Router() *routing.Router { return b.router }

// Close ends every watch and closes idle connections. Calls in flight go on to
// their end, and later ones fail with [ErrClosed]. The discovery stays open.
func (b *Balancer) Close() {
	b.mu.Lock()
	first := b.life.Err() == nil
	b.end()
	b.mu.Unlock()
	b.running.Wait()
	if first {
		b.router.Close()
	}
}

// spawn runs work in a goroutine that Close waits for, unless Close has begun.
func (b *Balancer) spawn(work func()) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.life.Err() != nil {
		return false
	}
	b.running.Go(work)
	return true
}

// now is the balancer's age. All its times are ages, which cost one read of the
// monotonic clock and fit in an atomic.
func (b *Balancer) now() time.Duration { return time.Since(b.born) }

func (b *Balancer) policyOf(service string) *policy { return cmp.Or(b.policies[service], b.defaults) }
