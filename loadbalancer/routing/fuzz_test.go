package routing_test

import (
	"errors"
	"net/url"
	"strings"
	"testing"
	"unicode"

	"github.com/rollcall/rollcall/loadbalancer/routing"
)

func FuzzSelector(f *testing.F) {
	for _, text := range []string{"a=1", `a in (1, "x y"*z), !b, c!=*`, `"a\n" notin (**, *""*)`, "a not in (b"} {
		f.Add(text, "a", "1")
	}
	f.Fuzz(func(t *testing.T, text, key, value string) {
		metadata := map[string]string{key: value}
		same(t, sel(routing.Equal(key, value).String()).Matches(metadata), true)
		selector, err := routing.ParseSelector(text)
		if err != nil {
			same(t, errors.Is(err, routing.ErrInvalid), true)
			return
		}
		again, err := routing.ParseSelector(selector.String())
		must(t, err)
		same(t, again.String(), selector.String())
		same(t, again.Matches(metadata), selector.Matches(metadata))
	})
}

func FuzzHeaders(f *testing.F) {
	for _, value := range []string{"1.*;?", `{"svc":"1.0=5;1.1=x"}`, `{a:\d{2}}.{b}`, "v2.1.3", "a=1; user=2", "a/b;v=1"} {
		for i := range uint8(8) {
			f.Add(i, value)
		}
	}
	p := start(f, `
routing: {lanes: {enabled: true}, nepxion: {enabled: true}}
services:
  svc:
    hint: {enabled: true}
    api_version: {header: V, media_type_parameter: v, fallback: true}
    rules: [{sticky: {cookie: user}, split: [{percent: 100}]}]`)
	names := []string{"n-d-version", "n-d-address", "n-d-version-weight", "X-Lane", "X-SC-LB-Hint", "V", "Cookie", "Accept"}
	up := nepxionFleet()
	f.Fuzz(func(t *testing.T, which uint8, value string) {
		name := names[int(which)%len(names)]
		tiers, err := p.resolve(p.serving(name, value), call(name, value), up)
		if err == nil {
			same(t, len(tiers) > 0, true)
			return
		}
		same(t, errors.Is(err, routing.ErrInvalid) || errors.Is(err, routing.ErrNoMatch), true)
		same(t, len(err.Error()) < 1000 && !strings.ContainsFunc(err.Error(), unicode.IsControl), true)
	})
}

func FuzzQueryAgreesWithNetURL(f *testing.F) {
	f.Add("a=1&%71=a+b&q=2")
	f.Add("q&q=a+b")
	p := start(f, `services: {svc: {selector: v=1, rules: [{match: {query: 'q="a b"'}, selector: v=2}]}}`)
	f.Fuzz(func(t *testing.T, query string) {
		got := p.reach(plain, routing.Call{Service: "svc", RawQuery: query}, versions)
		if values, err := url.ParseQuery(query); err == nil {
			same(t, got == "2", values.Get("q") == "a b")
		}
	})
}

func FuzzRules(f *testing.F) {
	f.Add(`{rules: [{match: {header: "a in (b*)", path: /a*}, split: [{percent: 0.5, lane: a}, {percent: 99.5}]}]}`)
	f.Add(`{selector: v=9, fallback: "[v=1, '*']", api_version: {path_segment: 1, fallback: true}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "routing") || strings.Contains(text, `\`) {
			return // could name a rules file
		}
		p, err := load("services:\n  svc: " + text)
		if err != nil {
			return
		}
		defer p.Close()
		tiers, err := p.resolve(plain, routing.Call{Service: "svc", Header: call("A", "b").Header, Path: "/a"}, versions)
		same(t, len(tiers) > 0 || errors.Is(err, routing.ErrNoMatch), true)
	})
}
