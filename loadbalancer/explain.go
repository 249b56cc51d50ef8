package loadbalancer

import (
	"context"
	"net/http"
	"time"

	"github.com/rollcall/rollcall/loadbalancer/routing"
)

// Explanation says where a call would go at this moment, and why.
type Explanation struct {
	// Service is the service ID.
	Service string `json:"service"`
	// Strategy is the name of the strategy in use.
	Strategy string `json:"strategy"`
	// StaleSince is when the list stopped being the registry's own, or zero.
	StaleSince time.Time `json:"stale_since,omitzero"`
	// Routes has one entry, or one for each side of a split that the call has no key for.
	Routes []RouteExplanation `json:"routes"`
	// Shares holds each instance that may get the call, over all routes, in order of ID.
	Shares []Share `json:"shares"`
}

// RouteExplanation is the steps of one route.
type RouteExplanation struct {
	// Outcome says how often the call gets this route, and by which rule.
	routing.Outcome
	// Steps are in the order taken.
	Steps []Step `json:"steps"`
	// Error is what a call on this route would fail with.
	Error string `json:"error,omitempty"`
}

// Step is one decision on the way from the registry's list to the instances that may get a call.
type Step struct {
	// Name is "list", one of the routing package's steps, "https", "health", "slow
	// start", "nacos.cluster", "zone", "subset", "preferred" or "strategy".
	Name string `json:"name"`
	// Detail says what the step demands or does.
	Detail string `json:"detail"`
	// Removed lists the instances that the step ruled out.
	Removed []Removal `json:"removed,omitempty"`
	// Left is how many remain.
	Left int `json:"left"`
}

// Removal is an instance that a step ruled out.
type Removal struct {
	// Instance is its ID.
	Instance string `json:"instance"`
	// Why gives the reason.
	Why string `json:"why"`
}

// Share is an instance's chance of getting a call, while the instances are equally quick and busy.
type Share struct {
	// Instance is its ID.
	Instance string `json:"instance"`
	// Addr is the address that would be called.
	Addr string `json:"addr"`
	// Share is from 0 to 1.
	Share float64 `json:"share"`
}

// Explain says where the request would go, and why. It sends nothing.
func (t *Transport) Explain(req *http.Request) (Explanation, error) {
	if err := checkRequest(req); err != nil {
		return Explanation{}, err
	}
	return t.binding.Explain(req.Context(), callOf(req))
}

// Explain says where the call would go, and why. It takes no turn and no trial.
// A call that would find no instance is explained too: the error is for a service
// that has no list yet, or a header that cannot be read.
func (b *Binding) Explain(ctx context.Context, call Call) (Explanation, error) {
	p, err := b.peer(call.Service)
	if err != nil {
		return Explanation{}, err
	}
	v, err := p.listed(ctx)
	if err != nil {
		return Explanation{}, err
	}
	outcomes, err := b.balancer.router.Outcomes(ctx, call.Call)
	if err != nil {
		return Explanation{}, err
	}
	explanation := Explanation{Service: p.service, Strategy: p.policy.strategyName, StaleSince: v.snapshot.StaleSince, Shares: []Share{}}
	shares := map[*Endpoint]float64{}
	for _, outcome := range outcomes {
		x := explainer{view: v, RouteExplanation: RouteExplanation{Outcome: outcome}}
		members := x.explain(ctx, call)
		total := 0.0
		for _, member := range members {
			total += member.Weight
		}
		for _, member := range members {
			shares[member.Endpoint] += outcome.Percent / 100 * member.Weight / total
		}
		explanation.Routes = append(explanation.Routes, x.RouteExplanation)
	}
	for _, e := range v.endpoints {
		if share := shares[e]; share > 0 {
			explanation.Shares = append(explanation.Shares, Share{e.record().ID, e.addr, share})
		}
	}
	return explanation, nil
}
