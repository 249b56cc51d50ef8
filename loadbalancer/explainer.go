package loadbalancer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/rollcall/rollcall/loadbalancer/routing"
)

// explainer works one route out as a call would, and takes notes.
type explainer struct {
	RouteExplanation
	view *view
	left []*Endpoint
}

// explain returns the members that may get the call.
func (x *explainer) explain(ctx context.Context, call Call) []Candidate {
	v, peer := x.view, x.view.peer
	x.noteList()
	if peer.policy.fixed == nil {
		x.noteRouting(call.Secure)
	}
	c := newChoices(v, routeKey{x.Route, call.Secure})
	if c.err != nil {
		x.Error = c.err.Error()
		return nil
	}
	x.left = endpointsOf(v, c.tiers, func(*Endpoint) bool { return true })
	p := newPool(c, peer.balancer.now(), x.note)

	if id := peer.balancer.router.Preferred(ctx, call.Call); id != "" {
		if e := p.find(id); e != nil {
			only := []Candidate{{e, 1}}
			x.note("preferred", fmt.Sprintf("the call asks for %.80q", id), only)
			return only
		}
		x.note("preferred", fmt.Sprintf("the call asks for %.80q, which cannot take it", id), p.members)
	}
	members := p.members
	switch key := peer.policy.hashKeyOf(ctx, call.Call); {
	case peer.policy.strategyName == ConsistentHash && key != "":
		members = []Candidate{p.members[p.bestFor(xxhash.Sum64String(key)%hashSlots)]}
	case peer.policy.strategyName == SameInstance:
		if favourite := p.favourite(); favourite != nil {
			members = []Candidate{{favourite, 1}}
		}
	case peer.policy.strategyName == Adaptive:
		members = p.notSlow()
	}
	x.note("strategy", peer.policy.strategyName, members)
	return members
}

func (x *explainer) noteList() {
	v := x.view
	step := Step{Name: "list", Detail: fmt.Sprintf("%d listed as %s", v.snapshot.Len(), v.peer.registryName()), Left: len(v.up)}
	if v.peer.policy.fixed != nil {
		step.Detail = "a fixed address takes every call"
	}
	for _, instance := range v.snapshot.Shared() {
		if why := v.peer.whyHidden(instance); why != "" {
			step.Removed = append(step.Removed, Removal{instance.ID, why})
		}
	}
	x.Steps = append(x.Steps, step)
}

func (x *explainer) noteRouting(secure bool) {
	v := x.view
	routed, _ := x.Route.Explain(v.up) // The choices have the same error.
	for _, routingStep := range routed.Steps {
		step := Step{Name: routingStep.Name, Detail: routingStep.Asked, Left: len(routingStep.Left)}
		for _, removal := range routingStep.Removed {
			step.Removed = append(step.Removed, Removal{v.up[removal.Index].ID, removal.Why})
		}
		x.Steps = append(x.Steps, step)
	}
	if secure {
		step := Step{Name: "https", Detail: "only instances that use TLS", Left: len(endpointsOf(v, routed.Tiers, (*Endpoint).Secure))}
		for _, e := range endpointsOf(v, routed.Tiers, func(e *Endpoint) bool { return !e.secure }) {
			step.Removed = append(step.Removed, Removal{e.record().ID, "is not secure"})
		}
		x.Steps = append(x.Steps, step)
	}
}

// endpointsOf returns the members of any tier that pass the test, each once.
func endpointsOf(v *view, tiers []routing.Tier, keep func(*Endpoint) bool) (endpoints []*Endpoint) {
	var members []int
	for _, tier := range tiers {
		members = append(members, tier.Members...)
	}
	slices.Sort(members)
	for _, member := range slices.Compact(members) {
		if e := v.endpoints[member]; keep(e) {
			endpoints = append(endpoints, e)
		}
	}
	return endpoints
}

// note is a [stepFunc].
func (x *explainer) note(name, detail string, members []Candidate) {
	stays := make(map[*Endpoint]bool, len(members))
	left := make([]*Endpoint, len(members))
	for i, member := range members {
		stays[member.Endpoint], left[i] = true, member.Endpoint
	}
	step := Step{Name: name, Detail: detail, Left: len(members)}
	for _, e := range x.left {
		if !stays[e] {
			step.Removed = append(step.Removed, Removal{e.record().ID, whyRemoved(name, detail, e)})
		}
	}
	x.Steps, x.left = append(x.Steps, step), left
}

func whyRemoved(step, detail string, e *Endpoint) string {
	var view InstanceView
	e.describe(&view)
	switch {
	case step == "health" && view.State != Healthy:
		return fmt.Sprintf("is %s: %s", view.State, view.Reason)
	case step == "health":
		return "is only a fallback"
	case slices.Contains(placeKeys[:], step):
		return fmt.Sprintf("has %s %.80q", step, e.record().Metadata[step])
	case step == "strategy" && detail == Adaptive:
		return fmt.Sprintf("is slow: about %v a call", view.Latency.Round(time.Millisecond))
	}
	return "is not chosen"
}
