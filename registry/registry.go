// Package registry registers instances and discovers them, on any backend.
//
// A [Registry] keeps the backend equal to the registrations that it was given,
// shares one watch per service among all callers, and keeps the last list
// through an outage. A backend only supplies a [Driver].
package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/registration"
)

// Errors to test for with [errors.Is]. What a backend cannot do wraps
// [errors.ErrUnsupported], and what it cannot store wraps [registration.ErrInvalid].
var (
	// ErrDenied means that the registry refused the credentials.
	ErrDenied = errors.New("the registry refused the credentials")
	// ErrNotRegistered means that the instance has no record at the moment.
	ErrNotRegistered = errors.New("not registered")
	// ErrClosed means that the registry was used after Close.
	ErrClosed = errors.New("the registry client is closed")
)

// ServiceRegistry publishes this process's instances. An instance is known by
// its service and ID.
type ServiceRegistry interface {
	// Register writes the instance's record, trying until ctx ends, and from then on
	// writes it again whenever it is lost. A first Register that fails leaves nothing
	// behind. A later one changes the record, for instance its weight or metadata,
	// and is carried out in the end even if ctx runs out first. Only a change of
	// address leaves a gap, as the old record is removed first.
	Register(ctx context.Context, instance registration.Instance) error
	// Deregister removes the record. If that fails, the record expires by itself.
	Deregister(ctx context.Context, instance registration.Instance) error
	// SetStatus lists the instance as down or out of service until it is set up
	// again, whatever Register and Deregister are called with meanwhile.
	SetStatus(ctx context.Context, instance registration.Instance, status registration.Status) error
	// Status returns the status that callers see, which an operator may have set.
	// Without a record, the error wraps [ErrNotRegistered].
	Status(ctx context.Context, instance registration.Instance) (registration.Status, error)
	// Close deregisters every instance and frees all resources.
	Close(ctx context.Context) error
}

// Discovery finds the instances of services.
type Discovery interface {
	// Instances returns the caller's own copy of a service's instances, whatever their
	// status, in order of ID. During an outage it returns the last list, if it has one.
	Instances(ctx context.Context, service string) ([]registration.Instance, error)
	// Services returns the names of the services, sorted.
	Services(ctx context.Context) ([]string, error)
	// Watch sends the current list as soon as it, or a failure to get it, is known, and
	// then each change. A slow reader skips to the latest. The channel closes when
	// ctx ends or the registry is closed.
	Watch(ctx context.Context, service string) (<-chan Snapshot, error)
}

// Options tune a [Registry]. The zero value is ready to use.
type Options struct {
	// Name stands for the registry in errors and logs. [Open] fills it in, without credentials.
	Name string
	// Logger gets changes of state. Nil means [slog.Default].
	Logger *slog.Logger
	// Grace is how long instances that are missing after an outage stay listed while
	// they register again. Zero means one minute.
	Grace time.Duration
	// CacheDir, if set, is where each watched service's last list is saved, so that a
	// process that starts during an outage can go on from it.
	CacheDir string

	scope string // the backend's options, which tell one namespace's cached lists from another's
}

// Registry is the [ServiceRegistry] and [Discovery] of one backend.
type Registry struct {
	driver  Driver
	traits  Traits
	name    string
	grace   time.Duration
	log     *slog.Logger
	outage  outageLog
	cache   *cache // nil without a CacheDir
	watches *hub

	life    context.Context // ends at Close
	end     context.CancelFunc
	running sync.WaitGroup // goroutines and calls that use the driver

	mu       sync.Mutex
	closed   bool
	keepers  map[instanceKey]*keeper
	statuses map[instanceKey]registration.Status // from SetStatus, unless up
}

var (
	_ ServiceRegistry = (*Registry)(nil)
	_ Discovery       = (*Registry)(nil)
)

// New returns a registry over a driver, which it then owns. To go from a URL, use [Open].
func New(driver Driver, options Options) *Registry {
	r := &Registry{
		driver:   driver,
		traits:   traitsOf(driver),
		name:     cmp.Or(options.Name, "registry"),
		grace:    cmp.Or(options.Grace, time.Minute),
		keepers:  map[instanceKey]*keeper{},
		statuses: map[instanceKey]registration.Status{},
	}
	r.log = cmp.Or(options.Logger, slog.Default()).With("registry", r.name)
	r.outage.log = r.log
	r.watches = newHub(r.startWatch)
	if options.CacheDir != "" {
		r.cache = &cache{dir: options.CacheDir, scope: r.name + "\n" + options.scope, log: r.log}
	}
	r.life, r.end = context.WithCancel(context.Background())
	return r
}

func traitsOf(driver Driver) Traits {
	var traits Traits
	if describer, ok := driver.(Describer); ok {
		traits = describer.Traits()
	}
	if _, ok := driver.(Watcher); !ok {
		traits.PollInterval = cmp.Or(traits.PollInterval, 5*time.Second)
		traits.Propagation += traits.PollInterval
	}
	return traits
}

// String returns the registry's name, which holds no credentials.
func (r *Registry) String() string { return r.name }

// Traits returns the facts about the backend.
func (r *Registry) Traits() Traits { return r.traits }

// Driver returns the driver, for what only its backend offers.
func (r *Registry) Driver() Driver { return r.driver }

// ReadOnly reports whether the backend can only discover.
func (r *Registry) ReadOnly() bool {
	_, writes := r.driver.(Writer)
	return !writes
}

// Ping waits until the registry answers, refuses the credentials, or ctx ends.
func (r *Registry) Ping(ctx context.Context) error {
	pinger, ok := r.driver.(Pinger)
	if !ok {
		return nil
	}
	return r.call(ctx, "reach", func(ctx context.Context) error { return persist(ctx, pinger.Ping) })
}

// Close implements [ServiceRegistry]. It also ends every watch.
func (r *Registry) Close(ctx context.Context) error {
	r.mu.Lock()
	if r.closed {
		r.mu.Unlock()
		return nil
	}
	r.closed = true
	keepers := slices.Collect(maps.Values(r.keepers))
	r.mu.Unlock()

	for _, k := range keepers {
		k.stop()
	}
	var errs []error
	for _, k := range keepers {
		errs = append(errs, r.failed("deregister "+k.key.id, k.removal(ctx)))
	}
	r.end()
	r.running.Wait()
	return errors.Join(append(errs, r.failed("close", r.driver.Close()))...)
}

// call runs one use of the driver so that Close interrupts it and waits for it.
func (r *Registry) call(ctx context.Context, action string, use func(context.Context) error) error {
	r.mu.Lock()
	if r.closed {
		r.mu.Unlock()
		return r.failed(action, ErrClosed)
	}
	r.running.Add(1)
	r.mu.Unlock()
	defer r.running.Done()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.life, cancel)()
	return r.failed(action, use(ctx))
}

// failed names the registry and the action in err, unless it is nil.
func (r *Registry) failed(action string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: cannot %s: %w", r.name, action, err)
}
