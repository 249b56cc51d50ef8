package routing

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Selector picks instances by their metadata. The zero value matches all.
// Its text is a list of terms, all of which must hold:
//
//	version=2.0, zone!=a, tier in (gold, silver), build=2027-*, gpu, !retired
//
// See [ParseSelector].
type Selector struct {
	terms []term // sorted by text, so that equal selectors read the same
	text  string
}

// term holds when the key is present with one of the values, or with any value
// if none is listed. negated turns that around.
type term struct {
	key     string
	values  []glob
	negated bool
	set     map[string]bool // stands in for a long list of literal values
}

const fewValues = 8

// Any returns the selector that matches every instance, written "*".
func Any() Selector { return Selector{text: "*"} }

// Equal matches instances whose metadata has the key with one of the values.
// Each is taken literally, so it may come from a user.
func Equal(key, value string, others ...string) Selector {
	values := []glob{{value}}
	for _, other := range others {
		values = append(values, glob{other})
	}
	return selectorOf([]term{{key: key, values: values}})
}

// NotEqual matches the instances that [Equal] does not, also those without the key.
func NotEqual(key, value string, others ...string) Selector {
	only := Equal(key, value, others...).terms[0]
	only.negated = true
	return selectorOf([]term{only})
}

// And returns a selector that matches what both match.
func (s Selector) And(other Selector) Selector {
	if !other.isSet() {
		return s
	}
	return selectorOf(slices.Concat(s.terms, other.terms))
}

// Matches reports whether an instance with this metadata is selected.
func (s Selector) Matches(metadata map[string]string) bool {
	for i := range s.terms {
		value, present := metadata[s.terms[i].key]
		if !s.terms[i].holds(value, present) {
			return false
		}
	}
	return true
}

// Keys returns the metadata key that each of the selector's terms tests.
func (s Selector) Keys() []string {
	keys := make([]string, len(s.terms))
	for i, t := range s.terms {
		keys[i] = t.key
	}
	return keys
}

// String returns the selector in a form that [ParseSelector] reads back.
func (s Selector) String() string {
	if s.text == "" {
		return "*"
	}
	return s.text
}

// MarshalText writes the selector as [Selector.String] does, and the zero value as nothing.
func (s Selector) MarshalText() ([]byte, error) { return []byte(s.text), nil }

// UnmarshalText reads a selector as [ParseSelector] does.
func (s *Selector) UnmarshalText(text []byte) error {
	parsed, err := ParseSelector(string(text))
	if err == nil {
		*s = parsed
	}
	return err
}

// isSet tells a selector that was written, if only as "*", from one left out.
func (s Selector) isSet() bool { return s.text != "" }

// named returns the values that the selector asks for under the key, without a wildcard.
func (s Selector) named(key string) map[string]bool {
	values := map[string]bool{}
	for _, t := range s.terms {
		for _, value := range t.values {
			if t.key == key && !t.negated && len(value) == 1 {
				values[value[0]] = true
			}
		}
	}
	return values
}

func selectorOf(terms []term) Selector {
	if len(terms) == 0 {
		return Any()
	}
	slices.SortFunc(terms, func(a, b term) int { return strings.Compare(a.String(), b.String()) })
	texts := make([]string, len(terms))
	for i, t := range terms {
		texts[i] = t.String()
		if t.set == nil && len(t.values) > fewValues && !slices.ContainsFunc(t.values, func(g glob) bool { return len(g) > 1 }) {
			terms[i].set = make(map[string]bool, len(t.values))
			for _, value := range t.values {
				terms[i].set[value[0]] = true
			}
		}
	}
	return Selector{terms: terms, text: strings.Join(texts, ",")}
}

func (t *term) holds(value string, present bool) bool {
	if !present || len(t.values) == 0 {
		return present != t.negated
	}
	if t.set != nil {
		return t.set[value] != t.negated
	}
	for _, pattern := range t.values {
		if pattern.matches(value) {
			return !t.negated
		}
	}
	return t.negated
}

func (t term) String() string {
	key := quoteWord(t.key)
	not, equal, in := "", "=", " in ("
	if t.negated {
		not, equal, in = "!", "!=", " notin ("
	}
	switch len(t.values) {
	case 0:
		return not + key
	case 1:
		return key + equal + t.values[0].String()
	}
	texts := make([]string, len(t.values))
	for i, value := range t.values {
		texts[i] = value.String()
	}
	return key + in + strings.Join(texts, ",") + ")"
}

// glob is the literal pieces of a pattern, with a wildcard between each two.
type glob []string

func globOf(pattern string) glob { return strings.Split(pattern, "*") }

// matches never backtracks: the earliest place for each piece is always the best.
func (g glob) matches(text string) bool {
	if len(g) == 1 {
		return text == g[0]
	}
	text, ok := strings.CutPrefix(text, g[0])
	for i := 1; ok && i < len(g)-1; i++ {
		_, text, ok = strings.Cut(text, g[i])
	}
	return ok && strings.HasSuffix(text, g[len(g)-1])
}

func (g glob) String() string {
	if len(g) == 1 {
		return quoteWord(g[0])
	}
	pieces := make([]string, len(g))
	for i, piece := range g {
		if piece != "" {
			pieces[i] = quoteWord(piece)
		}
	}
	return strings.Join(pieces, "*")
}

// endsWord reports whether r cannot stand in a key or value without quotes.
func endsWord(r rune) bool {
	switch r {
	case ' ', ',', '=', '!', '(', ')', '[', ']', '{', '}', '*', '"', '\'', '<', '>', '|', '&', ';', unicode.ReplacementChar:
		return true
	}
	return !unicode.IsPrint(r)
}

func quoteWord(word string) string {
	if word == "" || strings.ContainsFunc(word, endsWord) {
		return strconv.Quote(word)
	}
	return word
}
