package loadbalancer

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/loadbalancer/routing"
)

// Call is what the balancer must know of a call.
type Call struct {
	// Call names the service, and holds what routing and hashing read.
	routing.Call
	// Read says that the call has no side effects, so that it may run twice.
	Read bool
	// Secure keeps the call from instances that do not use TLS.
	Secure bool
	// Untimed marks a call that waits on its own terms, as a stream does. Its wait
	// is no part of the instance's latency, and no sign that the instance is busy.
	Untimed bool
}

// Pick chooses an endpoint for a call that the protocol sends once, by itself.
// Follow it with [Attempt.Report] and [Attempt.Done]. It allocates nothing. For
// retries, races and routing headers, use [Binding.Do].
func (b *Binding) Pick(ctx context.Context, call Call) (attempt Attempt, err error) {
	c, err := b.choicesFor(ctx, &call)
	if err != nil {
		return attempt, refusal{err}
	}
	now := b.balancer.watchdog.roughNow()
	attempt.number, attempt.repeatable, attempt.untimed = 1, call.Read, call.Untimed
	attempt.begin(ctx, c.pick(ctx, &call, now, call.Read), now)
	return attempt, nil
}

// choicesFor routes a call. The first for a service waits for its list.
func (b *Binding) choicesFor(ctx context.Context, call *Call) (*choices, error) {
	p, err := b.peer(call.Service)
	if err != nil {
		return nil, err
	}
	v := p.view.Load()
	if v == nil || !v.listed {
		if v, err = p.listed(ctx); err != nil {
			return nil, err
		}
	}
	route, err := b.balancer.router.Route(ctx, call.Call)
	if err != nil {
		return nil, err
	}
	c := v.recent.Load()
	if c == nil || c.key.secure != call.Secure || c.key.route != route {
		c = v.choicesFor(routeKey{route, call.Secure})
	}
	return c, c.err
}

// pick returns the endpoint for a call's first attempt.
func (c *choices) pick(ctx context.Context, call *Call, now time.Duration, repeatable bool) *Endpoint {
	p := c.poolAt(now)
	if id := c.view.peer.balancer.router.Preferred(ctx, call.Call); id != "" {
		if e := p.find(id); e != nil {
			return e
		}
	}
	e := p.picker(ctx, call.Call, now)
	if e.State() <= p.worst || e.claimTrial(now, repeatable) {
		return e
	}
	if other := c.another(now, []*Endpoint{e}, e.State()); other != nil {
		return other
	}
	return e
}
