package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// rule is a Rule made ready for calls.
type rule struct {
	title      string
	conditions []condition
	target     *target // or
	split      *split
}

// target is a Target made ready for calls. Its stamp includes the gateway's.
type target struct {
	chain label
	stamp tags
}

type condition struct {
	source source
	term   term
}

// Validate reports what is wrong with the rule. [New] calls it.
func (r Rule) Validate() error {
	if err := r.check(); err != nil {
		return err
	}
	if path := r.Match.Path; path != "" && path[0] != '/' && path[0] != '*' {
		return fmt.Errorf("match.path: %w: %s starts with neither / nor *", ErrInvalid, shown(path))
	}
	switch {
	case len(r.Split) > 0:
		return checkSplit(r.Split)
	case !r.isSet():
		return fmt.Errorf("%w: the rule sends calls nowhere: give it a selector, a lane, a stamp or a split", ErrInvalid)
	case r.Sticky != Sticky{}:
		return fmt.Errorf("sticky: %w: it needs a split beside it", ErrInvalid)
	}
	return nil
}

func (r Rule) title(index int) string {
	if r.Name == "" {
		return fmt.Sprintf("rules[%d]", index)
	}
	return fmt.Sprintf("rules[%d] (%s)", index, shown(r.Name))
}

func (s *settings) ruleOf(index int, r Rule) (rule, error) {
	compiled := rule{title: r.title(index)}
	for _, t := range r.Match.Header.terms {
		compiled.conditions = append(compiled.conditions, condition{s.headerSource(t.key), t})
	}
	for _, t := range r.Match.Cookie.terms {
		compiled.conditions = append(compiled.conditions, condition{source{kind: fromCookie, name: t.key}, t})
	}
	for _, t := range r.Match.Query.terms {
		compiled.conditions = append(compiled.conditions, condition{source{kind: fromQuery, name: t.key}, t})
	}
	if r.Match.Path != "" {
		compiled.conditions = append(compiled.conditions, condition{source{kind: fromPath}, term{values: []glob{globOf(r.Match.Path)}}})
	}
	common, err := s.targetOf(r.Target, &target{stamp: s.stamp})
	if err == nil && len(r.Split) > 0 {
		compiled.split, err = s.splitOf(r, common)
	}
	compiled.target = common
	return compiled, err
}

// targetOf compiles t, and takes from base what it leaves out.
func (s *settings) targetOf(t Target, base *target) (*target, error) {
	stamp, err := s.stampOf(t.Stamp)
	stamp.lane = cmp.Or(labelOf(t.Lane), stamp.lane)
	return &target{chain: cmp.Or(chainOf(t.Selector, t.Fallback), base.chain), stamp: stamp.or(base.stamp)}, err
}

// isFor reports whether the rule concerns this process, which is the caller of all its calls.
func (m Match) isFor(s *settings) bool {
	return (m.Caller == "" || globOf(m.Caller).matches(s.self.Service)) && m.CallerMetadata.Matches(s.self.Metadata)
}

func (r *rule) matches(req *request) bool {
	for i := range r.conditions {
		if c := &r.conditions[i]; !c.term.holds(c.source.read(req)) {
			return false
		}
	}
	return true
}

func (r *rule) targetOf(req *request) *target {
	if r.split != nil {
		return r.split.targetOf(req)
	}
	return r.target
}

// source is a place in a call that a rule reads.
type source struct {
	kind   sourceKind
	name   string // of a cookie or query parameter
	header headerName
	slot   int // in nepxionSteering
}

type sourceKind uint8

// Routing headers are read from the call's tags, which hold only what is
// trusted, so that a rule gives a stranger no second way to steer by them.
const (
	fromNowhere sourceKind = iota
	fromHeader
	fromCookie
	fromQuery
	fromPath
	fromLane
	fromHint
	fromNepxion
)

func (s *settings) headerSource(name string) source {
	switch kind := s.kindOf(name); {
	case s.laneHeader.is(name):
		return source{kind: fromLane}
	case hintHeader.is(name):
		return source{kind: fromHint}
	case kind == steeringHeader:
		return source{kind: fromNepxion, slot: nepxionSlotOf(name)}
	case s.rewrites(kind):
		return source{kind: fromNowhere}
	}
	return source{kind: fromHeader, header: headerNameOf(name)}
}

func (s *source) read(req *request) (value string, present bool) {
	switch s.kind {
	case fromHeader:
		if value, present = req.call.Header.first(s.header); present {
			return value, true
		}
		carried := req.wishes.inbound.carried
		if at := slices.IndexFunc(carried, func(f field) bool { return f.name.lower == s.header.lower }); at >= 0 {
			return carried[at].value, true
		}
	case fromCookie:
		return req.call.Header.cookie(s.name)
	case fromQuery:
		return queryValue(req.call.RawQuery, s.name)
	case fromPath:
		value = cmp.Or(req.call.Path, "/")
	case fromLane:
		value = req.tags.lane.String()
	case fromHint:
		value = req.tags.hint.String()
	case fromNepxion:
		value = req.tags.nepxion.values()[s.slot]
	}
	return value, value != ""
}

// String says where the target sends a call.
func (t *target) String() string {
	var parts []string
	if t.chain.isSet() {
		parts = append(parts, strings.ReplaceAll(t.chain.String(), "\n", ", else "))
	}
	if t.stamp.lane.isSet() {
		parts = append(parts, "lane "+t.stamp.lane.String())
	}
	if t.stamp.hint.isSet() {
		parts = append(parts, "hint "+t.stamp.hint.String())
	}
	for slot, value := range t.stamp.nepxion.values() {
		if value != "" {
			parts = append(parts, nepxionSteering[slot].lower+" "+value)
		}
	}
	return strings.Join(parts, "; ")
}
