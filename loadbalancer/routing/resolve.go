package routing

import (
	"cmp"
	"slices"
	"strings"
	"unique"

	"github.com/rollcall/rollcall/registration"
)

// Tier is a set of instances that may take a route's calls. It must not be modified.
type Tier struct {
	// Members are indexes into the list that was resolved, in rising order. There is at least one.
	Members []int `json:"members"`
	// Weights has one positive weight for each member, or is nil for the instances' own.
	Weights []float64 `json:"weights,omitempty"`
}

// Resolve returns the route's tiers, best first: a balancer uses the first that
// has a usable instance. The result depends only on the route and the list, and
// is nil for an empty list. Otherwise, no tier is a [*NoMatchError], and a
// Nepxion header that cannot be used is an error that wraps [ErrInvalid].
func (r Route) Resolve(up []*registration.Instance) ([]Tier, error) {
	res := resolver{route: r, up: up}
	return res.run()
}

// filter is one demand on instances.
type filter struct {
	name  string
	asked string   // printable
	keys  []string // the metadata that it reads
	keeps func(*registration.Instance) bool
}

// resolver applies, in order: selector, lane, API version, Nepxion's filters and hint.
// Each stage hands its alternatives, best first, to the next.
type resolver struct {
	route Route
	scope scope
	up    []*registration.Instance
	tiers []Tier
	err   error

	last, memo Memo
	head, tail int // how many instances at each end of up are as in last

	applied    []filter // all that removed an instance, for the error
	explaining bool
	steps      []Step
}

func (res *resolver) run() ([]Tier, error) {
	if len(res.up) == 0 {
		return nil, nil
	}
	if res.route.scope == (unique.Handle[scope]{}) {
		res.scope.settings = laneSettingsOf(LanesConfig{})
	} else {
		res.scope = res.route.scope.Value()
	}
	selectors, err := selectorsIn(res.route.chain)
	if err != nil {
		return nil, err
	}
	all := res.everyone()
	for i, selector := range selectors {
		res.byLane(res.bySelector(all, selector, i > 0), selector)
	}
	switch {
	case res.err != nil:
		return nil, res.err
	case res.tiers == nil:
		return nil, res.noMatch()
	}
	return res.tiers, nil
}

// keep returns the members that pass, and the same slice if all do.
func (res *resolver) keep(members []int, f filter) []int {
	if len(members) == 0 {
		return nil
	}
	kept := res.passing(members, f)
	if len(kept) < len(members) {
		res.applied = append(res.applied, f)
	}
	if res.explaining {
		res.note(f, members, kept)
	}
	return kept
}

func (res *resolver) passing(members []int, f filter) []int {
	at := slices.IndexFunc(members, func(i int) bool { return !f.keeps(res.up[i]) })
	if at < 0 {
		return members
	}
	kept := slices.Clone(members[:at])
	for _, i := range members[at+1:] {
		if f.keeps(res.up[i]) {
			kept = append(kept, i)
		}
	}
	return kept
}

func (res *resolver) bySelector(all []int, selector Selector, fallback bool) []int {
	if len(selector.terms) == 0 && !fallback {
		return all
	}
	f := filter{name: "selector", asked: clipped(selector.String(), maxAskedBytes/2),
		keeps: func(i *registration.Instance) bool { return selector.Matches(i.Metadata) }}
	if fallback {
		f.name = "fallback"
	}
	for _, t := range selector.terms {
		f.keys = append(f.keys, t.key)
	}
	return res.keepAsBefore(all, f)
}

const baselineStep = "baseline"

// byLane runs whether or not lanes are enabled here: an instance that is marked
// gray must be safe from callers that know nothing of it.
func (res *resolver) byLane(members []int, selector Selector) {
	s, lane := res.scope.settings, res.route.tags.lane.String()
	key := s.laneKey
	if !s.isBaseline(lane) {
		res.byAPIVersion(res.keepAsBefore(members, filter{name: "lane", asked: "lane " + shown(lane), keys: []string{key},
			keeps: func(i *registration.Instance) bool { return i.Metadata[key] == lane }}))
		if s.strict {
			return
		}
	}
	named := selector.named(key)
	res.byAPIVersion(res.keepAsBefore(members, filter{name: baselineStep, asked: "the baseline", keys: []string{key},
		keeps: func(i *registration.Instance) bool {
			own := i.Metadata[key]
			return s.isBaseline(own) || named[own]
		}}))
}

func (res *resolver) byAPIVersion(members []int) {
	if res.scope.versioned {
		res.byNepxion(res.keep(members, apiVersionFilter(res.route.apiVersion)))
	}
	if !res.scope.versioned || res.scope.anyVersion {
		res.byNepxion(members)
	}
}

// byHint ends the stages. weightOf is nil for the instances' own weights.
func (res *resolver) byHint(members []int, weightOf func(*registration.Instance) float64) {
	if hint := res.scope.defaultHint; hint != "" {
		res.addTier(res.keep(members, hintFilter(cmp.Or(res.route.tags.hint.String(), hint))), weightOf)
	}
	res.addTier(members, weightOf)
}

func (res *resolver) addTier(members []int, weightOf func(*registration.Instance) float64) {
	if len(members) == 0 || slices.ContainsFunc(res.tiers, func(t Tier) bool { return slices.Equal(t.Members, members) }) {
		return
	}
	tier := Tier{Members: members}
	if weightOf != nil {
		tier.Weights = make([]float64, len(members))
		for at, i := range members {
			tier.Weights[at] = weightOf(res.up[i])
		}
	}
	res.tiers = append(res.tiers, tier)
	if res.explaining {
		res.noteTier(members)
	}
}

func (res *resolver) noMatch() error {
	err := &NoMatchError{Service: cmp.Or(res.scope.service, res.up[0].Service), Up: len(res.up)}
	var asked strings.Builder
	var keys, seen []string
	for i, f := range res.applied {
		if slices.Contains(seen, f.asked) {
			continue
		}
		switch {
		case i == 0:
		case f.name == "fallback", strings.HasSuffix(f.name, "-failover"), f.name == baselineStep && res.applied[i-1].name == "lane":
			asked.WriteString(" or ")
		default:
			asked.WriteString(" and ")
		}
		asked.WriteString(f.asked)
		keys, seen = append(keys, f.keys...), append(seen, f.asked)
		if f.name == baselineStep {
			err.advice = "; an instance in a lane takes only calls that ask for that lane, unless routing.lanes.baseline lists it"
		}
	}
	err.Asked, err.Found = clipped(asked.String(), maxAskedBytes), valuesOf(res.up, keys)
	return err
}
