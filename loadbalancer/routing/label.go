package routing

import (
	"strings"
	"unique"
)

// label is interned text: it compares and hashes as one pointer, and is freed
// with its last use. The zero value is the empty text.
type label struct{ handle unique.Handle[string] }

func labelOf(text string) label {
	if text == "" {
		return label{}
	}
	return label{unique.Make(text)}
}

func (l label) isSet() bool { return l != label{} }

func (l label) String() string {
	if !l.isSet() {
		return ""
	}
	return l.handle.Value()
}

// chainOf interns a selector and its fallbacks, one to a line.
func chainOf(first Selector, fallback []Selector) label {
	if !first.isSet() {
		return label{}
	}
	text := first.String()
	for _, next := range fallback {
		text += "\n" + next.String()
	}
	return labelOf(text)
}

// selectorsIn undoes chainOf.
func selectorsIn(chain label) ([]Selector, error) {
	var selectors []Selector
	for line := range strings.SplitSeq(chain.String(), "\n") {
		selector, err := parseSelector(line)
		if err != nil {
			return nil, err
		}
		selectors = append(selectors, selector)
	}
	return selectors, nil
}
