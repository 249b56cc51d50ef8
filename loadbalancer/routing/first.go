// Package routing decides which instances of a service may take a call.
package routing

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/rollcall/rollcall/registration"
)

// ErrInvalid marks a bad selector, rule or header.
var ErrInvalid = errors.New("invalid routing")

// ErrNoMatch marks a route that leaves no instance.
var ErrNoMatch = errors.New("no instance matches")

// Options holds what a Router needs besides its config.
type Options struct {
	Self   registration.Instance
	Logger *slog.Logger
}

// Router routes calls.
type Router struct{ chains map[string]label }

// Route is a comparable key for the instances that a call may go to.
type Route struct{ chain label }

// Tier is a set of instances, as indexes into the list given to Resolve.
type Tier struct {
	Members []int
	Weights []float64 // parallel to Members; nil means the instances' own
}

// New returns a router.
func New(_ Config, services map[string]ServiceConfig, _ Options) (*Router, error) {
	r := &Router{chains: map[string]label{}}
	for id, service := range services {
		r.chains[id] = chainOf(service.Selector, service.Fallback)
	}
	return r, nil
}

// Close releases the router.
func (r *Router) Close() {}

type chainKey struct{}

// WithSelector gives calls made with the context a selector and its fallbacks.
func WithSelector(ctx context.Context, selector Selector, fallback ...Selector) context.Context {
	return context.WithValue(ctx, chainKey{}, chainOf(selector, fallback))
}

// Route returns the route of one call. Ask once per call, not per attempt.
func (r *Router) Route(ctx context.Context, call Call) (Route, error) {
	if chain, ok := ctx.Value(chainKey{}).(label); ok {
		return Route{chain}, nil
	}
	return Route{r.chains[call.Service]}, nil
}

// Preferred returns the ID of the instance to use if the chosen tier has it, or "".
func (r *Router) Preferred(context.Context, Call) string { return "" }

// Outgoing returns the headers to send with the call, as a new map, and true;
// or nil and false if the call's own are right as they are.
func (r *Router) Outgoing(context.Context, Call, Route) (map[string][]string, bool) {
	return nil, false
}

// Resolve returns the tiers in order of preference.
func (r Route) Resolve(up []*registration.Instance) ([]Tier, error) {
	selectors, err := selectorsIn(r.chain)
	if err != nil || len(up) == 0 {
		return nil, err
	}
	var tiers []Tier
	for _, selector := range selectors {
		var members []int
		for i, instance := range up {
			if selector.Matches(instance.Metadata) {
				members = append(members, i)
			}
		}
		if members != nil {
			tiers = append(tiers, Tier{Members: members})
		}
	}
	if tiers == nil {
		return nil, fmt.Errorf("%w %s", ErrNoMatch, selectors[0])
	}
	return tiers, nil
}
