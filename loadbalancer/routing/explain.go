package routing

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/rollcall/rollcall/registration"
)

// Explanation is the result of [Route.Resolve] with the steps that led to it.
type Explanation struct {
	// Steps are in the order taken. After a step that leaves nothing or makes a
	// tier, the next starts again from the instances that an earlier one left.
	Steps []Step `json:"steps"`
	// Tiers is what Resolve returns.
	Tiers []Tier `json:"tiers"`
}

// Step is one filter applied, or one tier made. Its texts are printable.
type Step struct {
	// Name is "selector", "fallback", "lane", "baseline", "API version", "hint",
	// a Nepxion header or switch, or "tier".
	Name string `json:"name"`
	// Asked is what the step demands, such as "version=2.0", or a tier's number from 1.
	Asked string `json:"asked"`
	// Removed lists the instances that the step ruled out.
	Removed []Removal `json:"removed,omitempty"`
	// Left holds the indexes of those that remain.
	Left []int `json:"left"`
}

// Removal is an instance that a step ruled out.
type Removal struct {
	// Index is the instance's place in the list that was resolved.
	Index int `json:"index"`
	// Why says what it has instead, such as "has version 1.0".
	Why string `json:"why"`
}

// Explain is [Route.Resolve] for people. The steps are there also with an error.
func (r Route) Explain(up []*registration.Instance) (Explanation, error) {
	res := resolver{route: r, up: up, explaining: true}
	tiers, err := res.run()
	return Explanation{Steps: res.steps, Tiers: tiers}, err
}

func (res *resolver) note(f filter, members, kept []int) {
	step := Step{Name: f.name, Asked: f.asked, Left: kept}
	for _, i := range members {
		if _, found := slices.BinarySearch(kept, i); !found {
			step.Removed = append(step.Removed, Removal{Index: i, Why: "has " + valuesOf(res.up[i:i+1], f.keys)})
		}
	}
	res.steps = append(res.steps, step)
}

func (res *resolver) noteTier(members []int) {
	res.steps = append(res.steps, Step{Name: "tier", Asked: strconv.Itoa(len(res.tiers)), Left: members})
}

// Outcome is one route that a call may get.
type Outcome struct {
	// Percent is how often such a call gets it.
	Percent float64 `json:"percent"`
	// Rule names the rule that applies, such as "rules[0] (testers)", or is empty.
	Rule string `json:"rule,omitempty"`
	// Target says where that rule sends the call.
	Target string `json:"target,omitempty"`
	// Route is ready for [Route.Explain].
	Route Route `json:"-"`
}

// Outcomes is [Router.Route] for people: it names the rule that applies, and
// returns every side of a split that the call has no key for. It takes no turn in that split.
func (r *Router) Outcomes(ctx context.Context, call Call) ([]Outcome, error) {
	p, w := r.policyOf(call.Service), wishesOf(ctx)
	var begun Route
	if err := r.settings.begin(ctx, &begun, p, w, &call); err != nil {
		return nil, err
	}
	routeTo := func(to *target) Route {
		route := begun
		r.settings.finish(&route, w, to)
		return route
	}
	req := request{call: &call, wishes: w, tags: &begun.tags}
	matched := p.rules.firstMatch(&req)
	if matched == nil {
		return []Outcome{{Percent: 100, Route: routeTo(nil)}}, nil
	}
	var shares []share
	if matched.split != nil && matched.split.keyOf(&req) == "" {
		shares = matched.split.shares
	} else {
		shares = []share{{target: matched.targetOf(&req), parts: wholeParts}}
	}
	var outcomes []Outcome
	for _, s := range shares {
		if s.parts > 0 {
			outcomes = append(outcomes, Outcome{
				Percent: float64(s.parts) / 100, Rule: matched.title, Route: routeTo(s.target),
				Target: cmp.Or(clipped(s.target.String(), maxAskedBytes), "as without a rule"),
			})
		}
	}
	return outcomes, nil
}
