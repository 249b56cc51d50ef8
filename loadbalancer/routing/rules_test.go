package routing_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/rollcall/rollcall/loadbalancer/routing"
)

func TestRulesMatchInOrder(t *testing.T) {
	p := start(t, `
metadata: {zone: a}
services:
  svc:
    selector: v=0
    rules:
      - {match: {caller: billing}, selector: v=9}
      - {match: {caller_metadata: zone=b}, selector: v=9}
      - {match: {header: "x-user in (ann, qa-*), !X-Bot"}, selector: v=1}
      - {match: {cookie: beta=1}, selector: v=2}
      - {match: {query: 'q="a b"', path: /items/*}, selector: v=3}
      - {match: {path: "*.json", caller: ord*, caller_metadata: zone=a}, selector: v=9, fallback: [v=4]}
      - {match: {path: /}, selector: v=4}`)
	up := fleet("0 v=0", "1 v=1", "2 v=2", "3 v=3", "4 v=4")
	for _, c := range []struct {
		headers           []string
		path, query, want string
	}{
		{nil, "/x", "", "0"},
		{[]string{"X-User", "ann", "Cookie", "beta=1"}, "/x", "", "1"},
		{[]string{"X-User", "qa-7"}, "/x", "", "1"},
		{[]string{"X-User", "ann", "X-Bot", ""}, "/x", "", "0"},
		{[]string{"Cookie", "a=b", "Cookie", `xbeta=2; beta="1"`}, "/x", "", "2"},
		{nil, "/items/a/b.json", "x=%zz&q=a+b", "3"},
		{nil, "/items/a/b.json", "q=a", "4"},
		{nil, "/items", "q=a+b", "0"},
		{nil, "", "", "4"},
	} {
		for _, request := range []routing.Call{call(c.headers...), grpcCall(c.headers...)} {
			request.Path, request.RawQuery = c.path, c.query
			same(t, p.reach(plain, request, up), c.want)
		}
	}
	same(t, p.reach(routing.WithSelector(plain, sel("v=3")), call("X-User", "ann"), up), "3")
}

func TestSharesInheritFromTheirRuleAndService(t *testing.T) {
	p := start(t, `
services:
  svc:
    selector: zone=a
    rules:
      - {match: {path: /a}, split: [{percent: 0, selector: zone=b}, {percent: 100, lane: gray}]}
      - {lane: gray, split: [{percent: 100, selector: zone=b}]}`)
	up := fleet("A zone=a", "B zone=b", "GA zone=a lane=gray", "GB zone=b lane=gray")
	same(t, p.reach(plain, routing.Call{Service: "svc", Path: "/a"}, up), "GA > A")
	same(t, p.reach(plain, call(), up), "GB > B")
}

func TestBadConfigNamesItsCause(t *testing.T) {
	rule := func(text string) string { return "services: {svc: {rules: [" + text + "]}}" }
	for text, want := range map[string]string{
		rule("{split: [{percent: 90}, {percent: 20}]}"):         "add up to 110 percent",
		rule("{split: [{percent: 110}, {percent: -10}]}"):       "percent 110 is not",
		rule("{split: [{percent: 99.999}, {percent: 0.001}]}"):  "steps of 0.01",
		rule("{split: [{percent: 100, fallback: [a]}]}"):        "needs a selector",
		rule("{match: {path: /a}}"):                             "sends calls nowhere",
		rule("{match: {path: a}, lane: x}"):                     "neither / nor *",
		rule("{lane: x, sticky: {header: U}}"):                  "needs a split",
		rule("{lane: é}"):                                       "not printable ASCII",
		rule("{name: mine, stamp: {n-d-version: 1}}"):           "rules[0] (mine): invalid routing: stamp: n-d-version needs routing.nepxion.enabled",
		`services: {svc: {selector: a, fallback: [""]}}`:        "a selector is empty",
		"services: {svc: {fallback: [a]}}":                      "needs a selector",
		"services:\n  svc:\n    selector: a=":                   "rollcall.yaml:3",
		"services: {svc: {api_version: {default: x}}}":          "not a version",
		"services: {svc: {api_version: {path_segment: -1}}}":    "negative",
		"routing: {gateway: {stamp: {X-Other: a}}}":             "X-Other is not X-Lane",
		"routing: {lanes: {header: 'a b'}}":                     "not a header name",
		"routing: {lanes: {header: n-d-version}}":               "routing.nepxion.enabled",
		"routing: {lanes: {carry: [X-User]}}":                   "needs routing.lanes.enabled",
		"routing: {lanes: {enabled: true, carry: [Host]}}":      "cannot travel",
		"routing: {lanes: {enabled: true, carry: [x-lane]}}":    "travels already",
		"routing: {nepxion: {enabled: true, version_sort: up}}": "neither version nor time",
	} {
		_, err := load(text)
		mentions(t, err, want)
		same(t, errors.Is(err, routing.ErrInvalid), true)
	}
}

// To YAML, an unquoted !key is a tag on an empty value, which would match everything.
func TestUnquotedNegationIsNotSilentlyLost(t *testing.T) {
	if p, err := load("services:\n  svc:\n    selector: !retired\n"); err == nil {
		same(t, p.reach(plain, call(), fleet("A", "B retired=1")), "A")
	}
}

func TestExplain(t *testing.T) {
	p := start(t, lanesOn+`
services:
  svc:
    rules:
      - name: canary
        sticky: {header: X-User}
        split: [{percent: 90, selector: version=1}, {percent: 10, selector: version=2, fallback: ["*"]}]`)
	outcomes, err := p.Outcomes(plain, call("X-Lane", "gray"))
	must(t, err)
	same(t, len(outcomes), 2)
	canary := outcomes[1]
	same(t, fmt.Sprint(canary.Percent, " ", canary.Rule, ": ", canary.Target), "10 rules[0] (canary): version=2, else *")
	explanation, err := canary.Route.Explain(fleet("A version=1", "G version=2 lane=gray"))
	must(t, err)
	same(t, fmt.Sprint(explanation.Steps), "[{selector version=2 [{0 has version 1}] [1]} {lane lane gray [] [1]} {tier 1 [] [1]} "+
		"{baseline the baseline [{1 has lane gray}] []} {fallback * [] [0 1]} {lane lane gray [{0 has no lane}] [1]} "+
		"{baseline the baseline [{1 has lane gray}] [0]} {tier 2 [] [0]}]")

	explanation, err = outcomes[0].Route.Explain(fleet("A version=3"))
	same(t, errors.Is(err, routing.ErrNoMatch), true)
	same(t, fmt.Sprint(explanation.Steps), "[{selector version=1 [{0 has version 3}] []}]")

	outcomes, err = p.Outcomes(plain, call("X-User", "ann"))
	must(t, err)
	route, _ := p.Route(plain, call("X-User", "ann"))
	same(t, len(outcomes) == 1 && outcomes[0].Percent == 100 && outcomes[0].Route == route, true)
}
