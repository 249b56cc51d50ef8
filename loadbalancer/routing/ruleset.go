package routing

import (
	"fmt"
	"slices"
	"sort"
	"strings"
)

const (
	maxRules = 10_000 // of one service
	// Past this many header names in the rules, it is cheaper to go through a call's headers.
	fewHeaderNames = 8
)

// ruleSet finds the first rule that matches a call without trying them all.
// Each rule is filed under the values of its rarest condition.
type ruleSet struct {
	rules    []rule
	unfiled  []int // have only negative conditions, or none
	indexes  []*index
	byHeader map[string]*index // by both spellings; these are not in indexes
}

// index lists rules, in order, by what one source must hold.
type index struct {
	source   source
	exact    map[string][]int
	prefixes []prefixRules // sorted by prefix
}

type prefixRules struct {
	prefix  string
	rules   []int
	shorter int // the longest other entry that is a prefix of this one, or -1
}

// indexKey is one value, or start of a value, under which a rule can be filed.
type indexKey struct {
	source source
	text   string
	prefix bool
}

// ruleSetOf returns nil if no rule concerns this process.
func (s *settings) ruleSetOf(rules []Rule) (*ruleSet, error) {
	if len(rules) > maxRules {
		return nil, fmt.Errorf("%w: %d rules, and the limit is %d", ErrInvalid, len(rules), maxRules)
	}
	set := &ruleSet{}
	for i, r := range rules {
		if !r.Match.isFor(s) {
			continue // A shared file may stamp, for other callers, what this one has not enabled.
		}
		compiled, err := s.ruleOf(i, r)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.title(i), err)
		}
		set.rules = append(set.rules, compiled)
	}
	if set.rules == nil {
		return nil, nil
	}
	set.addIndexes(set.file())
	return set, nil
}

// keys returns where a rule with this condition can be filed, and whether being found there proves the condition.
func (c condition) keys() (keys []indexKey, proof bool) {
	if c.term.negated {
		return nil, false
	}
	if len(c.term.values) == 0 {
		return []indexKey{{c.source, "", true}}, true
	}
	proof = true
	for _, g := range c.term.values {
		keys = append(keys, indexKey{c.source, g[0], len(g) > 1})
		proof = proof && (len(g) == 1 || len(g) == 2 && g[1] == "")
	}
	return keys, proof
}

func (set *ruleSet) file() map[indexKey][]int {
	sharers := map[indexKey]int{}
	for _, r := range set.rules {
		for _, c := range r.conditions {
			keys, _ := c.keys()
			for _, key := range keys {
				sharers[key]++
			}
		}
	}
	filed := map[indexKey][]int{}
	for i := range set.rules {
		r := &set.rules[i]
		rarest := rarestOf(r.conditions, sharers)
		if rarest < 0 {
			set.unfiled = append(set.unfiled, i)
			continue
		}
		keys, proof := r.conditions[rarest].keys()
		for _, key := range keys {
			filed[key] = append(filed[key], i)
		}
		if proof {
			r.conditions = slices.Delete(r.conditions, rarest, rarest+1)
		}
	}
	return filed
}

func rarestOf(conditions []condition, sharers map[indexKey]int) int {
	rarest, fewest := -1, 0
	for i, c := range conditions {
		keys, _ := c.keys()
		count := 0
		for _, key := range keys {
			count = max(count, sharers[key])
		}
		if keys != nil && (rarest < 0 || count < fewest) {
			rarest, fewest = i, count
		}
	}
	return rarest
}

func (set *ruleSet) addIndexes(filed map[indexKey][]int) {
	bySource, headerNames := map[source]*index{}, 0
	for key, rules := range filed {
		x := bySource[key.source]
		if x == nil {
			x = &index{source: key.source, exact: map[string][]int{}}
			bySource[key.source] = x
			if key.source.kind == fromHeader {
				headerNames++
			}
		}
		if key.prefix {
			x.prefixes = append(x.prefixes, prefixRules{prefix: key.text, rules: rules})
		} else {
			x.exact[key.text] = rules
		}
	}
	if headerNames > fewHeaderNames {
		set.byHeader = map[string]*index{}
	}
	for _, x := range bySource {
		x.linkPrefixes()
		if set.byHeader != nil && x.source.kind == fromHeader {
			set.byHeader[x.source.header.canonical], set.byHeader[x.source.header.lower] = x, x
		} else {
			set.indexes = append(set.indexes, x)
		}
	}
}

func (x *index) linkPrefixes() {
	slices.SortFunc(x.prefixes, func(a, b prefixRules) int { return strings.Compare(a.prefix, b.prefix) })
	for i := range x.prefixes {
		x.prefixes[i].shorter = x.longestPrefix(x.prefixes[i].prefix, i-1)
	}
}

// longestPrefix starts from the last entry that does not sort after text. Every prefix of text is a prefix of that entry too.
func (x *index) longestPrefix(text string, at int) int {
	for at >= 0 && !strings.HasPrefix(text, x.prefixes[at].prefix) {
		at = x.prefixes[at].shorter
	}
	return at
}

func (set *ruleSet) firstMatch(req *request) *rule {
	if set == nil {
		return nil
	}
	first := set.firstAmong(set.unfiled, req, len(set.rules))
	for _, x := range set.indexes {
		first = set.firstIn(x, req, first)
	}
	if set.byHeader != nil {
		for key := range req.call.Header.fields {
			if x := set.byHeader[key]; x != nil {
				first = set.firstIn(x, req, first)
			}
		}
		for _, f := range req.wishes.inbound.carried {
			if x := set.byHeader[f.name.lower]; x != nil {
				first = set.firstIn(x, req, first)
			}
		}
	}
	if first == len(set.rules) {
		return nil
	}
	return &set.rules[first]
}

// firstIn returns the first matching rule in the index, or limit if none comes before that.
func (set *ruleSet) firstIn(x *index, req *request, limit int) int {
	value, present := x.source.read(req)
	if !present {
		return limit
	}
	limit = set.firstAmong(x.exact[value], req, limit)
	if len(x.prefixes) == 0 {
		return limit
	}
	after := sort.Search(len(x.prefixes), func(i int) bool { return x.prefixes[i].prefix > value })
	for at := x.longestPrefix(value, after-1); at >= 0; at = x.prefixes[at].shorter {
		limit = set.firstAmong(x.prefixes[at].rules, req, limit)
	}
	return limit
}

func (set *ruleSet) firstAmong(candidates []int, req *request, limit int) int {
	for _, i := range candidates {
		if i >= limit {
			break
		}
		if set.rules[i].matches(req) {
			return i
		}
	}
	return limit
}
