package routing_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/loadbalancer/routing"
)

type scenario struct {
	name string
	p    process
	ctx  context.Context
	call routing.Call
}

func scenarios(t testing.TB) []scenario {
	rules := func(match string) process {
		var text strings.Builder
		for i := range 500 {
			fmt.Fprintf(&text, "      - {match: {"+match+"}, selector: v=2}\n", i)
		}
		return start(t, "services:\n  svc:\n    rules:\n"+text.String())
	}
	usual := call("Accept", "*/*", "X-User", "u499", "X-Flag-499", "1", "Cookie", "a=1; user=u499")
	usual.Path, usual.RawQuery = "/api/499/items", "a=1&user=u499"
	none, lanes, nepxion, split := start(t, ""), start(t, lanesOn), start(t, nepxionOn), start(t, "")
	must(t, split.SetRules("svc", splitBy(90, 10)))
	return []scenario{
		{"none", none, plain, usual},
		{"selector", none, routing.WithSelector(plain, sel("v=2"), routing.Any()), usual},
		{"inbound lane", lanes, lanes.serving("X-Lane", "gray"), usual},
		{"lane header", lanes, plain, grpcCall("X-Lane", "gray")},
		{"500 header rules", rules("header: X-User=u%d"), plain, usual},
		{"500 header names", rules("header: X-Flag-%d=1"), plain, usual},
		{"500 cookie rules", rules("cookie: user=u%d"), plain, usual},
		{"500 query rules", rules("query: user=u%d"), plain, usual},
		{"500 path rules", rules("path: /api/%d/*"), plain, usual},
		{"split", split, plain, call()},
		{"sticky split", split, plain, usual},
		{"API version", start(t, "services: {svc: {api_version: {path_segment: 1}}}"), plain, usual},
		{"inbound Nepxion", nepxion, nepxion.serving("n-d-version", "1.*"), usual},
	}
}

func TestRouteDoesNotAllocate(t *testing.T) {
	for _, s := range scenarios(t) {
		var route routing.Route
		if allocs := testing.AllocsPerRun(100, func() {
			route, _ = s.p.Route(s.ctx, s.call)
			s.p.Preferred(s.ctx, s.call)
		}); allocs != 0 {
			t.Errorf("%s: Route allocates %v times", s.name, allocs)
		}
		if strings.HasPrefix(s.name, "inbound") {
			continue
		}
		if allocs := testing.AllocsPerRun(100, func() { s.p.Outgoing(s.ctx, s.call, route) }); allocs != 0 {
			t.Errorf("%s: Outgoing allocates %v times with nothing to do", s.name, allocs)
		}
	}
}

func BenchmarkRoute(b *testing.B) {
	for _, s := range scenarios(b) {
		b.Run(s.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = s.p.Route(s.ctx, s.call)
			}
		})
	}
}

func BenchmarkHeaders(b *testing.B) {
	for _, s := range scenarios(b)[:3] {
		route, _ := s.p.Route(s.ctx, s.call)
		b.Run("outgoing/"+s.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				s.p.Outgoing(s.ctx, s.call, route)
			}
		})
	}
	p, h := start(b, lanesOn), call("Accept", "*/*", "User-Agent", "x", "Cookie", "a=1", "X-User", "ann").Header
	b.Run("inbound/untagged", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			p.Inbound(plain, h)
		}
	})
}

func BenchmarkResolve10000(b *testing.B) {
	up := fleet(slices.Repeat([]string{"A v=1 zone=a version=1.0", "B v=2 zone=b version=1.1"}, 5000)...)
	all := scenarios(b)
	worst := scenario{"costliest Nepxion patterns", all[len(all)-1].p, plain,
		call("n-d-address-blacklist", "{a:(?:.?){55}x};"+strings.Repeat("*?*?*?*?*?*?*?*x;", 31))}
	for _, s := range []scenario{all[0], all[1], all[2], all[len(all)-1], worst} {
		route, _ := s.p.Route(s.ctx, s.call)
		b.Run(s.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := route.Resolve(up)
				must(b, err)
			}
		})
	}
}
