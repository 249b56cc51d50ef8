package gossip

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/adapters/gossip/internal/transport"
	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

const (
	// seedTimeout bounds a look-up of the seeds, and then the wait for one to answer.
	seedTimeout = 3 * time.Second
	// aloneWait is how long a member that reached no seed waits to be found, before it
	// answers as a cluster of one. A seed that restarts is found by the others' greetings.
	aloneWait = 2*greetInterval + 200*time.Millisecond
	// Names and the seed registry are looked up again at these intervals.
	seedRefresh, aloneRefresh = 10 * time.Second, 2 * time.Second
	maxSeedDials              = 64 // at once
)

// followSeeds joins the cluster, and then keeps the list of seeds up to date.
func (n *node) followSeeds(ctx context.Context) {
	failing := false
	for {
		seeds, err := n.plan.lookUpSeeds(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			n.log.Warn("cannot look up all gossip seeds", "error", err)
		}
		failing = err != nil

		n.mu.Lock()
		if err == nil || len(seeds) > 0 {
			n.seeds = seeds
		}
		outside := !n.joined || n.denial != nil
		n.mu.Unlock()
		if outside {
			n.enter(ctx, seeds)
		}

		n.mu.Lock()
		wait := seedRefresh
		if n.alive == 1 {
			wait = aloneRefresh
		}
		n.mu.Unlock()
		if !n.sleep(ctx, wait) {
			return
		}
	}
}

// enter joins through the seeds, or else founds a cluster of one.
func (n *node) enter(ctx context.Context, seeds []netip.AddrPort) {
	denial := n.trySeeds(ctx, seeds)
	n.mu.Lock()
	if n.alive == 1 {
		n.denial = denial
	}
	n.tried.set()
	waits := !n.joined && n.denial == nil
	n.mu.Unlock()
	if waits {
		n.sleep(ctx, aloneWait)
	}

	// An exchange that has begun may yet bring the state.
	for waited := time.Duration(0); ; waited += tickInterval {
		n.mu.Lock()
		if n.joined || len(n.joining) == 0 || waited >= seedTimeout {
			defer n.mu.Unlock()
			if !n.joined && n.alive == 1 && n.denial == nil && ctx.Err() == nil {
				n.log.Info("found no other gossip member yet, so this one starts alone", "address", n.id.Addr.String())
			}
			n.settle()
			return
		}
		n.mu.Unlock()
		n.sleep(ctx, tickInterval)
	}
}

// trySeeds asks all seeds at once who they are, and joins those that answer until
// one has the state. It returns an error if one has another key.
func (n *node) trySeeds(ctx context.Context, seeds []netip.AddrPort) (denial error) {
	type answer struct {
		seed netip.AddrPort
		id   wire.ID
		err  error
	}
	var dialling sync.WaitGroup
	defer dialling.Wait()
	ctx, cancel := context.WithTimeout(ctx, seedTimeout)
	defer cancel()
	answers, slots := make(chan answer, len(seeds)), make(chan struct{}, maxSeedDials)
	for _, at := range rand.Perm(len(seeds)) {
		dialling.Go(func() {
			slots <- struct{}{}
			id, err := n.transport.Identify(ctx, seeds[at])
			<-slots
			answers <- answer{seeds[at], id, err}
		})
	}
	for range seeds {
		a := <-answers
		if errors.Is(a.err, transport.ErrWrongKey) {
			denial = fmt.Errorf("%w: the member of cluster %q at %s: %w", registry.ErrDenied, n.plan.cluster, a.seed, transport.ErrWrongKey)
		}
		if a.err == nil && a.id != n.id {
			_, _ = n.list.Join([]string{a.seed.String()}) // The next seed, or a greeting, makes up for a failure.
		}
		n.mu.Lock()
		done := n.joined && n.alive > 1
		n.mu.Unlock()
		if done {
			return nil
		}
	}
	return denial
}

// lookUpSeeds returns the seeds that it could find, and an error about the rest.
func (p plan) lookUpSeeds(ctx context.Context) (addrs []netip.AddrPort, err error) {
	ctx, cancel := context.WithTimeout(ctx, seedTimeout)
	defer cancel()
	var mu sync.Mutex
	var lookups sync.WaitGroup
	add := func(found []netip.AddrPort, failure error) {
		mu.Lock()
		defer mu.Unlock()
		addrs, err = append(addrs, found...), errors.Join(err, failure)
	}
	lookUp := func(seed endpoint) {
		lookups.Go(func() {
			hosts, err := resolve(ctx, seed.host)
			add(withPorts(seed.ports, hosts...), err)
		})
	}
	for _, seed := range p.seeds {
		lookUp(seed)
	}
	if p.seedRegistry != nil {
		instances, err := p.seedRegistry.Instances(ctx, p.seedService)
		add(nil, err)
		for _, instance := range instances[:min(len(instances), maxSeeds)] {
			lookUp(endpoint{instance.Host, []uint16{uint16(instance.Port)}})
		}
	}
	lookups.Wait()
	slices.SortFunc(addrs, netip.AddrPort.Compare)
	return slices.Compact(addrs), err
}

// offerAsSeed lists this member in the seed registry, however long that is out of reach.
func (n *node) offerAsSeed(ctx context.Context) {
	seed := registration.Instance{Service: n.plan.seedService, Host: n.id.Addr.Addr().String(), Port: int(n.id.Addr.Port())}
	for first := true; ; first = false {
		err := n.plan.seedRegistry.Register(ctx, seed)
		if err == nil || ctx.Err() != nil {
			return
		}
		if first {
			n.log.Warn("cannot list this member as a seed", "error", err)
		}
		n.sleep(ctx, seedRefresh)
	}
}

func (p plan) closeSeedRegistry() {
	if p.seedRegistry != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = p.seedRegistry.Close(ctx) // A record that stays behind expires.
	}
}
