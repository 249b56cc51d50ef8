// Package fleet reads registries as an operator does: afresh, unfiltered, and
// without becoming part of what they list.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/adapters/gossip"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/roster"
	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// ProbeService is the name under which the doctor writes its test record.
const ProbeService = "rollcall-doctor-probe"

const parallelLists = 16

// ErrUnreachable marks a registry that gave no usable answer.
var ErrUnreachable = errors.New("the registry cannot be reached")

// marked keeps an error's text and adds a cause.
type marked struct {
	error
	cause error
}

func (m marked) Unwrap() []error { return []error{m.error, m.cause} }

// Failed marks a registry's error with [ErrUnreachable], unless it has a better cause.
func Failed(err error) error {
	for _, cause := range []error{nil, registry.ErrDenied, registry.ErrNotRegistered, registration.ErrInvalid, errors.ErrUnsupported} {
		if errors.Is(err, cause) {
			return err
		}
	}
	return marked{err, ErrUnreachable}
}

// Fleet is the configured registries.
type Fleet struct {
	*registry.Combined
	// Timeout bounds each call.
	Timeout time.Duration
	// Warn is told of what makes an answer incomplete.
	Warn func(error)
}

// Reach asks a registry once, where [registry.Registry.Ping] would go on trying.
func Reach(ctx context.Context, member *registry.Registry) error {
	if pinger, ok := member.Driver().(registry.Pinger); ok {
		if err := pinger.Ping(ctx); err != nil {
			return Failed(fmt.Errorf("%s: %w", member, err))
		}
	}
	// Gossip's answer to finding nobody is an empty cluster.
	if cluster, err := gossip.ClusterOf(member); err == nil {
		if view, err := cluster.View(ctx); err != nil {
			return Failed(err)
		} else if len(view.Members) < 2 {
			return Failed(fmt.Errorf("%s: no member of the cluster answers", member))
		}
	}
	return nil
}

// Connect fails unless a registry answers, and warns of the others.
func (f Fleet) Connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, f.Timeout)
	defer cancel()
	members := f.Members()
	errs := make([]error, len(members))
	var reaching errgroup.Group
	for i, member := range members {
		reaching.Go(func() error { errs[i] = Reach(ctx, member); return errs[i] })
	}
	if reaching.Wait() != nil && slices.Contains(errs, nil) {
		f.Warn(errors.Join(errs...))
		return nil
	}
	return errors.Join(errs...)
}

// Names returns the names of the services.
func (f Fleet) Names(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, f.Timeout)
	defer cancel()
	names, err := f.Services(ctx)
	return slices.DeleteFunc(names, func(name string) bool { return name == ProbeService }), Failed(err)
}

// AwaitList waits until a watch of the service has a list. It stays open for others until ctx ends.
func (f Fleet) AwaitList(ctx context.Context, service string) error {
	snapshots, err := f.Watch(ctx, service)
	if err != nil {
		return Failed(err)
	}
	var last error
	for expired := time.After(f.Timeout); ; {
		select {
		case snapshot, open := <-snapshots:
			if !open || snapshot.Listed() {
				return ctx.Err()
			} else if last = snapshot.Err; errors.Is(last, registry.ErrDenied) {
				return last
			}
		case <-expired:
			return Failed(fmt.Errorf("no list of %s in %s: %w", service, f.Timeout, cmp.Or(last, context.DeadlineExceeded)))
		}
	}
}

// listed returns the instances that callers are told of.
func (f Fleet) listed(ctx context.Context, service string) (instances []registration.Instance, err error) {
	ctx, cancel := context.WithTimeout(ctx, f.Timeout)
	defer cancel()
	if members := f.Members(); len(members) == 1 {
		instances, err = members[0].List(ctx, service)
	} else {
		instances, err = f.Instances(ctx, service)
	}
	return instances, Failed(err)
}

// All returns the instances that callers are told of, and those that Nacos hides while they are disabled.
func (f Fleet) All(ctx context.Context, service string) ([]registration.Instance, error) {
	listed, err := f.listed(ctx, service)
	if err != nil {
		return nil, err
	}
	hidden, _ := f.Hidden(ctx, service) // It has warned.
	if len(hidden) == 0 {
		return listed, nil
	}
	var all []registration.Instance
	for _, instance := range roster.WithHidden(registry.NewSnapshot(listed...).Shared(), hidden) {
		all = append(all, *instance)
	}
	return all, nil
}

// AllIn is [Fleet.All] for one registry.
func (f Fleet) AllIn(ctx context.Context, member *registry.Registry, service string) ([]registration.Instance, error) {
	f.Combined = registry.Combine("", member)
	return f.All(ctx, service)
}

// Hidden implements [registry.Hider] over all the registries. With an error, it warns and returns what it got.
func (f Fleet) Hidden(ctx context.Context, service string) (all []registration.Instance, failures error) {
	for _, member := range f.Members() {
		asking, cancel := context.WithTimeout(ctx, f.Timeout)
		hidden, err := member.Hidden(asking, service)
		cancel()
		all, failures = append(all, hidden...), errors.Join(failures, err)
	}
	if failures != nil && ctx.Err() == nil {
		f.Warn(fmt.Errorf("instances that are out of service may be missing: %w", failures))
	}
	return all, failures
}

// Each is [Fleet.All] for many services.
// A name that Rollcall cannot look up, as another client may register, has no instances.
func (f Fleet) Each(ctx context.Context, services []string) ([][]registration.Instance, error) {
	if members := f.Members(); len(members) == 1 {
		if lists, err := members[0].ListMany(ctx, services); !errors.Is(err, errors.ErrUnsupported) {
			return lists, Failed(err)
		}
	}
	lists := make([][]registration.Instance, len(services))
	listing, ctx := errgroup.WithContext(ctx)
	listing.SetLimit(parallelLists)
	for i, service := range services {
		listing.Go(func() (err error) {
			if lists[i], err = f.All(ctx, service); errors.Is(err, registration.ErrInvalid) {
				return nil
			}
			return err
		})
	}
	return lists, listing.Wait()
}

// Suggest says what to try, for a service that has no instances.
func (f Fleet) Suggest(ctx context.Context, service string) string {
	const elsewhere = "check the namespace, group, prefix or datacenter in the registry's URL"
	names, err := f.Names(ctx)
	group, _ := registry.SplitGroup(service)
	switch {
	case err != nil || group != "":
		return "check its name and group, and that it runs"
	case slices.Contains(names, service):
		return "the registry knows the name, so check that it runs and is ready"
	case len(names) == 0:
		return "the registry lists no service at all: start one, or " + elsewhere
	}
	return fmt.Sprintf("did you mean %q? That is the nearest name; if not, %s", config.Nearest(service, names), elsewhere)
}
