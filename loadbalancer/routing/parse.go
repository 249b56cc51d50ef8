package routing

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/config"
)

// maxSelectorBytes leaves room for a list of some thousand user IDs.
const maxSelectorBytes = 64 << 10

// ParseSelector reads terms separated by commas:
//
//	key=value           key!=value
//	key in (a, b)       key notin (a, b)
//	key                 !key
//
// In a value, * stands for any run of characters. Text in double quotes is
// literal, with Go's escapes. Values are compared as text, so 1.10 is not 1.1.
// The negative forms also match where the key is missing. "*" alone matches all.
// The error wraps [ErrInvalid].
func ParseSelector(text string) (Selector, error) {
	if len(text) > maxSelectorBytes {
		return Selector{}, fmt.Errorf("%w: selector of %d bytes, and the limit is %d", ErrInvalid, len(text), maxSelectorBytes)
	}
	return parseSelector(text)
}

// MustParseSelector is [ParseSelector] for text written in the program. It panics on an error.
func MustParseSelector(text string) Selector {
	selector, err := ParseSelector(text)
	if err != nil {
		panic(err)
	}
	return selector
}

func parseSelector(text string) (Selector, error) {
	switch strings.Trim(text, blanks) {
	case "":
		return Selector{}, nil
	case "*":
		return Any(), nil
	}
	p := parser{rest: text}
	terms := []term{p.term()}
	for p.expected == "" && p.take(",") {
		terms = append(terms, p.term())
	}
	if p.skipBlanks(); p.rest != "" {
		p.fail("a comma, =, !=, in or notin (put text with spaces or signs in double quotes)")
	}
	if p.expected != "" {
		return Selector{}, fmt.Errorf("%w: selector %.80q: expected %s %s", ErrInvalid, text, p.expected, p.place)
	}
	return selectorOf(terms), nil
}

// Selectors is a list of selectors, best first.
type Selectors []Selector

// UnmarshalText reads a YAML list in brackets, or else one selector, whose commas mean "and" here too.
func (s *Selectors) UnmarshalText(text []byte) error {
	if bytes.HasPrefix(text, []byte("[")) {
		return config.DecodeYAML("list of selectors", text, (*[]Selector)(s))
	}
	only, err := ParseSelector(string(text))
	if *s = nil; only.isSet() {
		*s = Selectors{only}
	}
	return err
}

const blanks = " \t\r\n"

// parser keeps its first failure, so that its methods need not return one.
type parser struct {
	rest            string
	expected, place string
}

func (p *parser) fail(expected string) {
	if p.expected != "" {
		return
	}
	p.expected, p.place = expected, "at the end"
	if p.rest != "" {
		p.place = fmt.Sprintf("at %.20q", p.rest)
	}
}

func (p *parser) skipBlanks() { p.rest = strings.TrimLeft(p.rest, blanks) }

func (p *parser) take(token string) (found bool) {
	p.skipBlanks()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *parser) term() term {
	t := term{negated: p.take("!")}
	p.skipBlanks()
	key, found := p.word()
	if !found {
		p.fail("a key")
	}
	t.key = key
	switch {
	case t.negated:
	case p.take("=="), p.take("="):
		t.values = []glob{p.value()}
	case p.take("!="):
		t.values, t.negated = []glob{p.value()}, true
	case p.take("in"):
		t.values = p.list()
	case p.take("notin"), p.take("not in"):
		t.values, t.negated = p.list(), true
	}
	return t
}

func (p *parser) list() []glob {
	if !p.take("(") {
		p.fail("a list such as (a, b)")
	}
	values := []glob{p.value()}
	for p.expected == "" && p.take(",") {
		values = append(values, p.value())
	}
	if !p.take(")") {
		p.fail("a comma or )")
	}
	return values
}

func (p *parser) value() glob {
	p.skipBlanks()
	piece, found := p.word()
	value := glob{piece}
	for strings.HasPrefix(p.rest, "*") {
		p.rest = strings.TrimLeft(p.rest, "*")
		if piece, _ = p.word(); piece != "" || !strings.HasPrefix(p.rest, "*") {
			value = append(value, piece)
		}
	}
	if !found && len(value) == 1 {
		p.fail(`a value (write an empty one as "", and one with signs in double quotes)`)
	}
	return value
}

func (p *parser) word() (word string, found bool) {
	if strings.HasPrefix(p.rest, `"`) {
		quoted, err := strconv.QuotedPrefix(p.rest)
		if err != nil {
			p.fail("a closing quote, and only Go's escapes before it,")
			return "", false
		}
		p.rest = p.rest[len(quoted):]
		word, err = strconv.Unquote(quoted)
		return word, err == nil
	}
	end := strings.IndexFunc(p.rest, endsWord)
	if end < 0 {
		end = len(p.rest)
	}
	word, p.rest = p.rest[:end], p.rest[end:]
	return word, word != ""
}
