package registry

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registration"
)

// Driver is one backend's wire format and calls. These three methods make a
// read-only backend that is polled. A driver does more by also implementing
// [Watcher], [Writer], [Operator], [Validator], [Pinger], [Labeler], [Hider],
// [ManyLister] or [Describer].
//
// A driver does not back off, cache or repair: [Registry] does. It does move to
// another of its servers when one fails. Every method is safe for concurrent
// use, and returns soon after its context ends. Refused credentials are an error
// that wraps [ErrDenied], never an empty list.
type Driver interface {
	// Services returns the names of the services, in any order.
	Services(ctx context.Context) ([]string, error)
	// List returns the live instances of a service, whatever their status, in any
	// order. An unknown service has none. A record that cannot be read hides only itself.
	List(ctx context.Context, service string) ([]registration.Instance, error)
	// Close frees connections and stops goroutines. No other call is under way by then.
	Close() error
}

// Watcher is a driver that streams changes. One without it is polled.
type Watcher interface {
	// Watch gives sink the whole list, then every change, until ctx ends or the
	// stream breaks. It must return an error after any break in which the registry
	// may have lost records, even one that it could resume from: the first list of
	// the next call is then a resync, and instances missing from it get time to
	// register again.
	Watch(ctx context.Context, service string, sink Sink) error
}

// Sink takes what a [Watcher] sees. Its methods never block for long, and drop
// repeats. They keep the instances' maps, which the driver must not change afterwards.
type Sink interface {
	// Replace sets the whole list. It is the first call of every Watch.
	Replace(instances []registration.Instance)
	// Change adds or replaces some instances and removes others by ID.
	Change(put []registration.Instance, removedIDs []string)
}

// Writer is a driver that can register. Calls for one instance never overlap:
// Put, Hold, then Put and Hold again after each change or loss, and at last Remove.
// The instance is valid and has an ID, and its address is the same from Put to Remove.
type Writer interface {
	// Put creates or replaces the instance's record, and leaves an operator's changes as they are.
	Put(ctx context.Context, instance registration.Instance) error
	// Hold keeps the record alive until ctx ends, which must not remove it. It
	// returns an error, within about two seconds, when the record is or may be
	// lost. A record that nobody holds or removes must expire. See [Every].
	Hold(ctx context.Context, instance registration.Instance) error
	// Remove deletes the record, also after a Put that failed. A missing record is
	// no error. Even if it fails, it frees what the driver keeps for the instance.
	Remove(ctx context.Context, instance registration.Instance) error
}

// Operator is a driver that can overrule an instance's owner.
type Operator interface {
	// SetOutOfService takes a listed instance out of service, or lifts that mark.
	// The mark outlasts the owner's Put, and its Remove if the server allows.
	SetOutOfService(ctx context.Context, instance registration.Instance, out bool) error
}

// Validator is a driver whose server cannot store every valid instance.
type Validator interface {
	// Validate names what the server would refuse or alter, in an error that wraps
	// [registration.ErrInvalid]. It makes no call.
	Validate(instance registration.Instance) error
}

// Pinger is a driver with a server that may be out of reach.
type Pinger interface {
	// Ping checks cheaply that a server answers and accepts the credentials.
	Ping(ctx context.Context) error
}

// Describer is a driver that states its [Traits]. One without it has the zero Traits.
type Describer interface {
	// Traits returns the same value for the life of the driver.
	Traits() Traits
}

// Labeler is a driver whose options place this process somewhere, such as in a Nacos cluster.
type Labeler interface {
	// OwnMetadata returns the metadata that callers see on this process's instances
	// because of those options. The process's balancer prefers peers by it.
	OwnMetadata() map[string]string
}

// Traits are the facts about a backend that the rest of Rollcall adapts to.
type Traits struct {
	// Server is the host:port of one server. The route to it suggests the address to advertise.
	Server string
	// SameMachine says that every peer is on this machine, so loopback reaches them all.
	SameMachine bool
	// Propagation is how long a change may take to reach every watcher. A stopping
	// instance serves for at least this long. For a polled driver, the polling is added.
	Propagation time.Duration
	// PollInterval is how often a driver that is no [Watcher] is listed; 5 s if zero.
	PollInterval time.Duration
	// Groups says that the driver understands names from [InGroup]. Others get the bare name.
	Groups bool
	// HidesOutOfService says that lists omit an instance that an operator took out.
	HidesOutOfService bool
}

// Every calls beat at about the given interval until it fails or ctx ends, and
// returns the cause. It is the body of a typical [Writer.Hold]. Each call has a
// deadline, and the interval is jittered so that processes do not beat in step.
func Every(ctx context.Context, interval time.Duration, beat func(context.Context) error) error {
	for deadline.Sleep(ctx, jittered(interval)) {
		if err := withCallTimeout(ctx, beat); err != nil {
			return err
		}
	}
	return ctx.Err()
}
