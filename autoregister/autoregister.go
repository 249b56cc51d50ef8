// Package autoregister decides when a process is registered: once its servers
// listen, for as long as it is ready, and until it begins to stop, after which it
// goes on serving until its callers have heard.
package autoregister

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Registry is what auto-registration needs of a registry. *registry.Registry is one.
type Registry interface {
	registry.ServiceRegistry
	// Validate checks, without a call, that the instance can be stored.
	Validate(instance registration.Instance) error
	// Traits returns the facts about the backend.
	Traits() registry.Traits
}

// ErrNotStarted means that there is no registration: Start has not run, or the process only discovers.
var ErrNotStarted = errors.New("this process has no registration: it has not started, or it only discovers")

// AutoServiceRegistration keeps one process's instance registered while it should
// be. Tell it of servers, customizers and readiness checks before Start.
type AutoServiceRegistration struct {
	registry Registry
	identity registration.Config
	config   Config
	log      *slog.Logger
	traffic  *Traffic
	monitor  *health.Monitor // in place of checks, for OnBehalf

	life       context.Context // ends at Stop
	end        context.CancelFunc
	background sync.WaitGroup
	turn       chan struct{} // held while talking to the registry
	refused    bool          // the registry has refused to register it; guarded by turn
	editing    sync.Mutex    // held during Update's change

	mu            sync.Mutex
	servers       []Server
	customizers   []registration.Customizer
	checks        []health.Checker
	listeners     []func(Event)
	started       bool
	current       registration.Registration // has an ID once Start has built it
	ready         bool
	serverStopped bool
	registered    bool
	left          time.Time          // when it was last deregistered
	nudge         context.CancelFunc // makes the background look again
}

// New returns an auto-registration that has not started. If the identity has no
// service or cfg turns registering off, it follows readiness only, and reg may be nil.
// A nil logger means [slog.Default].
func New(reg Registry, identity registration.Config, cfg Config, log *slog.Logger) *AutoServiceRegistration {
	a := &AutoServiceRegistration{
		registry: reg, identity: identity, config: cfg, log: cmp.Or(log, slog.Default()),
		traffic: newTraffic(), turn: make(chan struct{}, 1), nudge: func() {},
	}
	a.life, a.end = context.WithCancel(context.Background())
	return a
}

// AddServer adds a server to wait for, whose port is published.
func (a *AutoServiceRegistration) AddServer(server Server) {
	a.locked(func() { a.servers = append(a.servers, server) })
}

// Customize adds a customizer.
func (a *AutoServiceRegistration) Customize(customizer registration.Customizer) {
	a.locked(func() { a.customizers = append(a.customizers, customizer) })
}

// ReadyWhen adds a readiness check. The instance is offered only while all pass.
func (a *AutoServiceRegistration) ReadyWhen(check health.Checker) {
	a.locked(func() { a.checks = append(a.checks, check) })
}

// OnEvent adds a listener. It is called in step with registering, so it should
// return soon, and must not call Update or Stop.
func (a *AutoServiceRegistration) OnEvent(listener func(Event)) {
	a.locked(func() { a.listeners = append(a.listeners, listener) })
}

// Traffic returns where servers report their calls.
func (a *AutoServiceRegistration) Traffic() *Traffic { return a.traffic }

// Registration returns a copy of what is published, or [ErrNotStarted].
func (a *AutoServiceRegistration) Registration() (registration.Registration, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current.ID == "" {
		return registration.Registration{}, ErrNotStarted
	}
	return registration.Registration{Instance: a.current.Clone(), HostReason: a.current.HostReason}, nil
}

// Ready reports whether the process has started, serves, passes its checks and is not
// stopping. It does not depend on the registry, so it suits a Kubernetes probe.
func (a *AutoServiceRegistration) Ready() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.ready && !a.serverStopped && a.life.Err() == nil
}

// Update changes the instance's metadata or weight while it runs, with no gap in
// service. If ctx ends first, the change is still made once the registry can be reached.
func (a *AutoServiceRegistration) Update(ctx context.Context, change func(*registration.Instance)) error {
	registered, err := a.edit(change)
	if err != nil || !registered {
		return err
	}
	return a.untilStop(ctx, a.reconcile)
}

func (a *AutoServiceRegistration) edit(change func(*registration.Instance)) (registered bool, err error) {
	a.editing.Lock() // Not mu, which the app's function may need.
	defer a.editing.Unlock()
	current, err := a.Registration()
	if err != nil {
		return false, err
	}
	changed := current.Instance
	change(&changed)
	changed = changed.WithFlatMetadata(changed.Metadata)
	if changed.ID != current.ID || changed.Service != current.Service || changed.Addr() != current.Addr() {
		return false, fmt.Errorf("%w: the ID, the service and the address cannot change while running", registration.ErrInvalid)
	}
	if err := a.registry.Validate(changed); err != nil {
		return false, err
	}
	a.locked(func() {
		a.current.Instance, registered = changed, a.registered
		a.nudge()
	})
	return registered, nil
}

// SetStatus keeps the instance listed but takes it out of service, or brings it
// back. The status outlasts spells of not being ready.
func (a *AutoServiceRegistration) SetStatus(ctx context.Context, status registration.Status) error {
	current, err := a.Registration()
	if err != nil {
		return err
	}
	return a.registry.SetStatus(ctx, current.Instance, status)
}

// Status returns the status that callers see. While the instance has no record,
// the error wraps [registry.ErrNotRegistered].
func (a *AutoServiceRegistration) Status(ctx context.Context) (registration.Status, error) {
	current, err := a.Registration()
	if err != nil {
		return registration.StatusDown, err
	}
	return a.registry.Status(ctx, current.Instance)
}

func (a *AutoServiceRegistration) locked(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
}
