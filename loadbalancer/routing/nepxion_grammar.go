package routing

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
)

// Limits on the patterns of one list, each of which is tried on every instance.
const (
	maxPatterns     = 32
	maxPatternBytes = 128
	maxRegexpSteps  = 128 // instructions, of all its {name:regex} patterns together
)

// forService unwraps per-service JSON. What is not such JSON is for every service.
func forService(value, service string, ignoreCase bool) string {
	var byService map[string]string
	if json.Unmarshal([]byte(value), &byService) != nil || byService == nil {
		return value
	}
	if own, listed := byService[service]; listed || !ignoreCase {
		return own
	}
	for _, name := range slices.Sorted(maps.Keys(byService)) {
		if strings.EqualFold(name, service) {
			return byService[name]
		}
	}
	return ""
}

// antList is items separated by semicolons, each a literal or a Spring Ant pattern.
type antList struct {
	literals map[string]bool
	globs    antGlobs
	regexps  []*regexp.Regexp
}

func parseAntList(text string) (*antList, error) {
	list, steps := &antList{literals: map[string]bool{}}, 0
	var globs []string
	for item := range strings.SplitSeq(text, ";") {
		list.literals[item] = item != ""
		switch {
		case !strings.ContainsAny(item, "*?{"):
		case len(item) > maxPatternBytes || len(globs)+len(list.regexps) == maxPatterns:
			return nil, fmt.Errorf("a list may have %d patterns of %d bytes each", maxPatterns, maxPatternBytes)
		case !strings.Contains(item, "{"):
			globs = append(globs, item)
		default:
			compiled, cost, err := compileAnt(item, maxRegexpSteps-steps)
			if err != nil {
				return nil, fmt.Errorf("pattern %s %w", shown(item), err)
			}
			list.regexps, steps = append(list.regexps, compiled), steps+cost
		}
	}
	list.globs = newAntGlobs(globs)
	return list, nil
}

func (l *antList) matches(text string) bool {
	return l.literals[text] || l.globs.matches(text) ||
		slices.ContainsFunc(l.regexps, func(r *regexp.Regexp) bool { return r.MatchString(text) })
}

// antToken finds a wildcard, a variable whose regex may have one level of braces, or a literal character.
var antToken = regexp.MustCompile(`(?s)\{(?:\{[^/{}]+\}|[^/{}])+\}|.`)

func compileAnt(pattern string, budget int) (compiled *regexp.Regexp, cost int, err error) {
	source := "^(?:" + antToken.ReplaceAllStringFunc(pattern, func(token string) string {
		switch {
		case token == "?":
			return "[^/]"
		case token != "*" && (token == "{" || token[0] != '{'):
			return regexp.QuoteMeta(token)
		}
		if _, own, found := strings.Cut(strings.TrimSuffix(token, "}"), ":"); found {
			return "(?:" + own + ")"
		}
		return "[^/]*"
	}) + ")$"
	notRE2 := errors.New("has a regular expression that Go cannot read")
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, 0, notRE2
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil || len(program.Inst) > budget {
		return nil, 0, errors.New("makes the list too costly to match")
	}
	if compiled, err = regexp.Compile(source); err != nil {
		return nil, 0, notRE2
	}
	return compiled, len(program.Inst), nil
}

// parseWeights reads 1.0=90;1.1=10. A value that is no natural number is 0.
func parseWeights(text string) map[string]float64 {
	weights := map[string]float64{}
	for item := range strings.SplitSeq(text, ";") {
		key, value, _ := strings.Cut(item, "=")
		weight, err := strconv.ParseInt(strings.TrimSpace(value), 10, 32)
		if err != nil {
			weight = 0
		}
		if key = strings.TrimSpace(key); key != "" {
			weights[key] = float64(max(weight, 0))
		}
	}
	return weights
}
