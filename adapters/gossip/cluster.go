package gossip

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Cluster is the membership of a gossip registry, as this process sees it. It
// lasts until the registry is closed; then its methods return [registry.ErrClosed].
type Cluster struct{ node *node }

// ClusterOf returns the cluster behind a registry. If that is of another backend,
// the error wraps [errors.ErrUnsupported].
func ClusterOf(r *registry.Registry) (*Cluster, error) {
	d, ok := r.Driver().(*driver)
	if !ok {
		return nil, fmt.Errorf("%s has no members, as it is not a gossip:// registry (%w)", r, errors.ErrUnsupported)
	}
	return &Cluster{d.node}, nil
}

// Member is one run of a process in the cluster.
type Member struct {
	// Name is unique to the run: a process that restarts is a new member.
	Name string
	// Addr is where the member gossips.
	Addr netip.AddrPort
	// Generation is higher for a member that joined later.
	Generation uint64
	// Instances are those that the member has registered, in order of service and ID.
	// One that only discovers has none.
	Instances []registration.Instance
}

func (m *member) public() Member {
	return Member{Name: m.ID.String(), Addr: m.ID.Addr, Generation: m.Generation, Instances: m.instances}
}

func (m Member) clone() Member {
	m.Instances = slices.Clone(m.Instances)
	for i, instance := range m.Instances {
		m.Instances[i] = instance.Clone()
	}
	return m
}

// View is the members that were alive at one moment, as one of them saw it.
type View struct {
	// Self is this process.
	Self Member
	// Members holds all of them, Self too, from the oldest to the youngest.
	Members []Member
}

// Coordinator returns the oldest member.
//
// This is not a lock. Each side of a partition has its own coordinator, and views
// differ for a moment after any change. Use it only for work that may be done twice.
func (v View) Coordinator() Member {
	if len(v.Members) == 0 {
		return Member{}
	}
	return v.Members[0]
}

// IsCoordinator reports whether this process is the oldest member. See [View.Coordinator].
func (v View) IsCoordinator() bool { return len(v.Members) > 0 && v.Coordinator().Name == v.Self.Name }

// View returns the caller's own copy of the current view. It waits until this
// member has joined, or has found nobody to join.
func (c *Cluster) View(ctx context.Context) (view View, err error) {
	n := c.node
	err = n.when(ctx, n.ready, func() error {
		view.Self = n.self.public().clone()
		for _, m := range n.oldestFirst() {
			view.Members = append(view.Members, m.public().clone())
		}
		return nil
	})
	return view, err
}

func (n *node) oldestFirst() []*member {
	members := append(slices.Clone(n.peers()), n.self)
	slices.SortFunc(members, byAge)
	return members
}

// SetKeys replaces this member's keys: it sends with the first, and accepts all.
// To rotate with no downtime, finish each step on every member before the next:
//
//	SetKeys(old, new)
//	SetKeys(new, old)
//	SetKeys(new)
//
// The keys hold until the process ends or its key file changes. An error wraps
// [registry.ErrConfig], and leaves the keys as they were.
func (c *Cluster) SetKeys(sendWith string, alsoAccept ...string) error {
	n := c.node
	if n.life.Err() != nil {
		return registry.ErrClosed
	}
	if !n.plan.key.IsSet() {
		return fmt.Errorf("%w: this member was started without a key, so it has none to rotate", registry.ErrConfig)
	}
	given := append([]string{sendWith}, alsoAccept...)
	keys, err := parseKeys(strings.Join(given, ","))
	if err == nil && !slices.Equal(keys, given) {
		err = errors.New("a key is empty, or has a comma or white space in it")
	}
	if err != nil {
		return fmt.Errorf("%w: %w", registry.ErrConfig, err)
	}
	return n.keys.Set(keys...)
}
