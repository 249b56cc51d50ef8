package routing_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"unicode"

	"github.com/rollcall/rollcall/loadbalancer/routing"
)

func TestSelectorGrammar(t *testing.T) {
	metadata := map[string]string{"version": "1.10", "zone": "eu/a", "gpu": "", "note": "a, b*", "in": "in"}
	for text, want := range map[string]bool{
		"": true, " * ": true,
		"version=1.10": true, "version == 1.10": true, "version=1.1": false, "Version=1.10": false,
		"version!=1.1": true, "version!=1.10": false, "missing!=x": true,
		"version in (1.9, 1.10)": true, "version in(1.1)": false, "missing in (*)": false,
		"version notin (1.9, 1.*)": false, "version not in (1.9)": true,
		"version in (a,b,c,d,e,f,g,h,1.10)": true, "version notin (a,b,c,d,e,f,g,h,1.10)": false,
		"version=1.*": true, "version=*0": true, "version=1*.*1*": true, "version=1.10*0": false, "zone=e*a": true,
		"gpu": true, "!gpu": false, "!missing": true, `gpu=""`: true, `missing=""`: false, "gpu=*": true,
		`note="a, b*"`: true, `note="a*"`: false, `note="a, "*`: true, "in in (in)": true,
		"version=1.10, zone=eu/a": true, "version=1.10, zone=b": false,
	} {
		if got := sel(text).Matches(metadata); got != want {
			t.Errorf("%s: matches is %v", text, got)
		}
	}
}

func TestBadSelectorsSayWhere(t *testing.T) {
	for text, want := range map[string]string{
		"version=":                 "expected a value",
		"=1":                       `expected a key at "=1"`,
		"a=1,":                     "expected a key at the end",
		"a=1 b=2":                  `at "b=2"`,
		"a=1 && b=2":               `at "&& b=2"`,
		"version>=2":               `at ">=2"`,
		"version=1.0;1.1":          `at ";1.1"`,
		"a in 1":                   "expected a list",
		"a in (1":                  "expected a comma or )",
		"a in ()":                  "expected a value",
		`a="1`:                     "expected a closing quote",
		"a='1'":                    "double quotes",
		"!a=1":                     `at "=1"`,
		strings.Repeat("a", 70000): "the limit is",
	} {
		_, err := routing.ParseSelector(text)
		mentions(t, err, want)
		same(t, errors.Is(err, routing.ErrInvalid), true)
	}
}

func TestEqualRequestsHaveEqualRoutes(t *testing.T) {
	p := start(t, lanesOn)
	routeOf := func(s routing.Selector, c routing.Call) routing.Route {
		route, err := p.Route(routing.WithSelector(plain, s, routing.Any()), c)
		must(t, err)
		return route
	}
	first := routeOf(sel("zone=a, version=2"), call("X-Lane", "gray", "X-Request-Id", "1"))
	same(t, routeOf(sel("version == 2,zone=a"), grpcCall("X-Lane", "gray")), first)
	same(t, routeOf(routing.Equal("zone", "a").And(routing.Equal("version", "2")), call("X-Lane", "gray")), first)
	same(t, routeOf(sel("zone=a, version=3"), call("X-Lane", "gray")) == first, false)
	same(t, routeOf(sel("zone=a, version=2"), call()) == first, false)
}

func TestValuesFromUsersStayText(t *testing.T) {
	p, up := start(t, ""), fleet("A tenant=a", "B tenant=b")
	for _, value := range []string{"*", "a\n*", "a,x", `a"`, "\xff", ""} {
		_, err := p.resolve(routing.WithSelector(plain, routing.Equal("tenant", value)), call(), up)
		same(t, errors.Is(err, routing.ErrNoMatch), true)
	}
	same(t, p.reach(routing.WithSelector(plain, routing.NotEqual("tenant", "*", "a")), call(), up), "B")
}

func TestConcurrentCallsReachOnlyTheirVersion(t *testing.T) {
	p, up := start(t, ""), fleet("A version=v1", "B version=v2", "C version=v1")
	var wg sync.WaitGroup
	for version, want := range map[string]string{"v1": "A C", "v2": "B > A C", "v3": "A C"} {
		wg.Go(func() {
			for range 200 {
				ctx := routing.WithSelector(plain, sel("version="+version), sel("version=v1"))
				if got := p.reach(ctx, call(), up); got != want {
					t.Errorf("%s reached %s", version, got)
				}
			}
		})
	}
	wg.Wait()
}

func TestServiceSelectorAndItsOverride(t *testing.T) {
	p := start(t, `services: {svc: {selector: version=1.10, fallback: [version=1.*, "*"]}}`)
	up := fleet("A version=1.1", "B version=1.10", "C version=2")
	same(t, p.reach(plain, call(), up), "B > A B > A B C")
	own := routing.WithSelector(plain, sel("version=2"))
	same(t, p.reach(own, call(), up), "C")
	same(t, p.reach(routing.WithSelector(own, routing.Selector{}), call(), up), "B > A B > A B C")
	same(t, p.reach(routing.WithSelector(own, routing.Any()), call(), up), "A B C")
	same(t, p.reach(plain, routing.Call{Service: "other"}, up), "A B C")
}

func TestCommasInOneFallbackMeanAnd(t *testing.T) {
	up := fleet("A version=1 zone=a", "B version=1 zone=b", "C version=2 zone=a")
	for fallback, want := range map[string]string{"version=1,zone=a": "A", `"[version=1, zone=a]"`: "A B > A C"} {
		p := start(t, "services:\n  svc:\n    selector: version=9\n    fallback: "+fallback)
		same(t, p.reach(plain, call(), up), want)
	}
}

func TestNoMatchTeaches(t *testing.T) {
	p, up := start(t, "services: {inventory: {}}"), fleet("A version=1.0", "B version=1.1", "C version=1.0")
	_, err := p.resolve(routing.WithSelector(plain, sel("version=2.0")), routing.Call{Service: "inventory"}, up)
	typed, ok := errors.AsType[*routing.NoMatchError](err)
	same(t, ok && errors.Is(err, routing.ErrNoMatch), true)
	same(t, typed.Error(), "no instance of inventory matches version=2.0: 3 are up, with version 1.0, 1.1")
	same(t, p.reach(routing.WithSelector(plain, sel("version=2.0"), sel("gpu")), call(), up[:1]),
		"no instance of svc matches version=2.0 or gpu: 1 is up, with version 1.0; no gpu")
}

func TestNoMatchIsShortAndPrintable(t *testing.T) {
	var lines, terms []string
	for i := range 1000 {
		lines, terms = append(lines, "X"), append(terms, fmt.Sprintf("k%d=x", i))
	}
	up := fleet(lines...)
	for i, instance := range up {
		instance.Service = "svc\x1b[2J"
		for _, key := range []string{"k0", "k1", "k10", "k100", "k101"} {
			instance.Metadata[key] = fmt.Sprint(i, "\x1b[31m\n\u202e", strings.Repeat("\x00", 500))
		}
	}
	text := start(t, "").reach(routing.WithSelector(plain, sel(strings.Join(terms, ","))), call(), up)
	if len(text) > 3000 || !strings.Contains(text, "994 more") || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		t.Fatalf("%d bytes: %q", len(text), text)
	}
}

func TestZeroRouteAndEmptyList(t *testing.T) {
	tiers, err := routing.Route{}.Resolve(fleet("A", "B lane=gray"))
	must(t, err)
	same(t, fmt.Sprint(tiers), "[{[0] []}]")
	tiers, err = routing.Route{}.Resolve(nil)
	same(t, tiers == nil && err == nil, true)
}
