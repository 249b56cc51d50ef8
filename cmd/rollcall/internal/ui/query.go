package ui

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/registration"
)

const maxTerms = 32

// query is what the page asks to see.
type query struct {
	service string   // empty for all
	words   []string // in lower case
	pairs   []pair   // from the search
	cell    []pair   // the chosen version and zone
	status  *registration.Status
	page    int // from 0
}

// pair wants a metadata value. An empty one stands for a missing key too.
type pair struct{ key, value string }

func parseQuery(parameters url.Values) (query, error) {
	q := query{service: parameters.Get("service")}
	terms := strings.Fields(parameters.Get("q"))
	if len(terms) > maxTerms {
		return q, fmt.Errorf("a search takes at most %d words", maxTerms)
	}
	for _, term := range terms {
		if key, value, isPair := strings.Cut(term, "="); isPair {
			q.pairs = append(q.pairs, pair{key, value})
		} else {
			q.words = append(q.words, strings.ToLower(term))
		}
	}
	for _, key := range []string{"version", "zone"} {
		if parameters.Has(key) {
			q.cell = append(q.cell, pair{key, parameters.Get(key)})
		}
	}
	if status := parameters.Get("status"); status != "" {
		q.status = new(registration.Status)
		if err := q.status.UnmarshalText([]byte(status)); err != nil {
			return q, err
		}
	}
	page, err := strconv.ParseUint(cmp.Or(parameters.Get("page"), "0"), 10, 20)
	if err != nil {
		return q, fmt.Errorf("page %.20q is not a page number", parameters.Get("page"))
	}
	q.page = int(page)
	return q, nil
}

func (q query) selects(service string) bool { return q.service == "" || q.service == service }

// finds reports whether the search matches the instance.
func (q query) finds(e *entry) bool { return q.wordsAreIn(e.text) && hasAll(e, q.pairs) }

// findsName reports whether the search matches a service by its name alone.
func (q query) findsName(name string) bool {
	return len(q.pairs) == 0 && q.wordsAreIn(strings.ToLower(name))
}

// lists reports whether an instance that the search found belongs in the table.
func (q query) lists(e *entry) bool {
	return (q.status == nil || *q.status == e.source.Status) && hasAll(e, q.cell)
}

func (q query) wordsAreIn(text string) bool {
	return !slices.ContainsFunc(q.words, func(word string) bool { return !strings.Contains(text, word) })
}

func hasAll(e *entry, pairs []pair) bool {
	return !slices.ContainsFunc(pairs, func(p pair) bool { return e.metadata[p.key] != p.value })
}
