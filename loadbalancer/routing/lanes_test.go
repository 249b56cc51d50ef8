package routing_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
)

var laned = fleet("A version=1", "B version=1 lane=stable", "G version=2 lane=gray", "U version=2 lane=blue")

func TestUntaggedCallsNeverReachALane(t *testing.T) {
	for _, config := range []string{"", lanesOn, nepxionOn, "routing: {gateway: {strip: true}}"} {
		p := start(t, config)
		same(t, p.reach(plain, call(), laned), "A B")
		same(t, p.reach(routing.WithSelector(plain, sel("version=9"), routing.Any()), call(), laned), "A B")
		same(t, p.reach(routing.WithSelector(plain, sel("lane=*")), call(), laned), "B")
		same(t, p.reach(routing.WithSelector(plain, sel("lane!=gray")), call(), laned), "A B")
		same(t, p.reach(routing.WithSelector(plain, sel("lane=gray")), call(), laned), "G")
		same(t, p.reach(routing.WithLane(plain, "gray"), call(), laned), "G > A B")

		_, err := p.resolve(plain, call(), laned[2:])
		mentions(t, err, "matches the baseline: 2 are up, with lane blue, gray", "routing.lanes.baseline")
		_, err = p.resolve(routing.WithSelector(plain, sel("version=2")), call(), laned)
		mentions(t, err, "matches version=2 and the baseline")
	}
}

func TestLanesWithNamesOfTheUsersChoosing(t *testing.T) {
	p := start(t, "routing: {lanes: {enabled: true, header: x-tag, metadata_key: tag, baseline: [prod]}}")
	up := fleet("A tag=prod lane=fast", "G tag=gray")
	same(t, p.reach(plain, call("X-Lane", "gray"), up), "A")
	same(t, p.reach(p.serving("X-Tag", "gray"), call(), up), "G > A")
	same(t, p.reach(plain, grpcCall("X-Tag", "prod"), up), "A")

	gray, base := p.Publish(*up[1]), p.Publish(*fleet("A tag=prod")[0])
	same(t, start(t, "").reach(plain, call(), []*registration.Instance{&gray, &base}), "A")
	same(t, len(up[1].Metadata), 1)
}

func TestWhichLaneWins(t *testing.T) {
	p := start(t, lanesOn+"services: {svc: {rules: [{lane: rule}]}}")
	inbound := p.serving("X-Lane", "inbound")
	same(t, routing.Lane(inbound), "inbound")
	same(t, p.sent(plain, t, nil).Get("X-Lane"), "rule")
	same(t, p.sent(inbound, t, nil).Get("X-Lane"), "inbound")
	same(t, p.sent(inbound, t, header("X-Lane", "header")).Get("X-Lane"), "header")
	same(t, p.sent(routing.WithLane(inbound, "code"), t, header("X-Lane", "header")).Get("X-Lane"), "code")
	same(t, len(p.sent(routing.WithLane(inbound, ""), t, header("X-Lane", "header"))), 0)
	same(t, routing.Lane(p.Inbound(inbound, routing.Header{})), "")
}

// chain makes an HTTP, a gRPC and an HTTP hop, the second from another goroutine.
func chain(p process, lane string) string {
	ctx := p.serving("X-Lane", lane)
	var reached []string
	for i, up := range [][]*registration.Instance{fleet("a", "A lane=gray"), fleet("b"), fleet("c", "C lane=gray")} {
		view := routing.HTTPHeader
		if i == 1 {
			view = func(h http.Header) routing.Header { return routing.GRPCHeader(h) }
		}
		var wg sync.WaitGroup
		wg.Go(func() {
			c := routing.Call{Service: "svc", Header: view(nil)}
			first, _, _ := strings.Cut(p.reach(ctx, c, up), " > ")
			route, _ := p.Route(ctx, c)
			sent, _ := p.Outgoing(ctx, c, route)
			reached, ctx = append(reached, first), p.Inbound(context.Background(), view(sent))
		})
		wg.Wait()
	}
	return strings.Join(reached, "|")
}

func TestLaneTravelsThroughAServiceWithoutIt(t *testing.T) {
	p := start(t, lanesOn)
	var wg sync.WaitGroup
	for lane, want := range map[string]string{"gray": "A|b|C", "": "a|b|c", "other": "a|b|c"} {
		wg.Go(func() {
			for range 100 {
				if got := chain(p, lane); got != want {
					t.Errorf("lane %q reached %s", lane, got)
				}
			}
		})
	}
	wg.Wait()
	strict := start(t, "routing: {lanes: {enabled: true, strict: true}}")
	same(t, chain(strict, "gray"), "A|no instance of svc matches lane gray: 1 is up, with no lane|C")
	same(t, chain(strict, ""), "a|b|c")
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// throughProxy returns where a reverse proxy would send a request, and with which headers.
func throughProxy(t *testing.T, p process, middleware bool, h http.Header) (reached string, sent http.Header) {
	var proxy http.Handler = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: "svc"}) },
		Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
			up := fleet("A version=1", "H version=2 hint=h", "G version=1 lane=gray")
			reached = p.reach(r.Context(), routing.Call{Service: "svc", Header: routing.HTTPHeader(r.Header)}, up)
			sent = p.sent(r.Context(), t, r.Header)
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(""))}, nil
		}),
	}
	if middleware {
		proxy = p.Middleware(proxy)
	}
	req := httptest.NewRequestWithContext(context.WithValue(plain, http.ServerContextKey, &http.Server{}), http.MethodGet, "/", nil)
	req.Header = h.Clone()
	proxy.ServeHTTP(httptest.NewRecorder(), req)
	sent.Del("User-Agent")
	return reached, sent
}

var stranger = header("X-Lane", "gray", "X-SC-LB-Hint", "h", "n-d-version", "2", "n-d-env", "e",
	"n-d-unknown", "x", "n-d-service-group", "admins", "Accept", "*/*")

func TestAStrangerNeitherSteersNorTravels(t *testing.T) {
	const rules = `services: {svc: {rules: [{match: {header: X-Lane}, lane: gray}, {match: {header: n-d-unknown}, lane: gray}]}}`
	const hinted = "services: {svc: {hint: {enabled: true}}}"
	for _, c := range []struct {
		config     string
		middleware bool
	}{{"", false}, {"", true}, {rules, false}, {hinted, false}, {hinted, true}} {
		p := start(t, c.config)
		for range 3 {
			reached, sent := throughProxy(t, p, c.middleware, stranger)
			same(t, reached, "A H")
			same(t, fmt.Sprint(sent), "map[Accept:[*/*]]")
		}
		same(t, p.log.count("routing.lanes.enabled"), 1)
		same(t, p.log.count("routing.nepxion.enabled"), 1)
	}
}

func TestAProxyWithLanesOnObeysAndForwards(t *testing.T) {
	for _, middleware := range []bool{false, true} {
		reached, sent := throughProxy(t, start(t, lanesOn), middleware, stranger)
		same(t, reached, "G > A H")
		same(t, fmt.Sprint(sent), "map[Accept:[*/*] X-Lane:[gray] X-Sc-Lb-Hint:[h]]")
	}
}

func TestAGatewayStripsAndStamps(t *testing.T) {
	p := start(t, `
routing:
  lanes: {enabled: true}
  nepxion: {enabled: true}
  gateway: {strip: true, stamp: {n-d-version: "1"}}
services:
  svc:
    hint: {enabled: true}
    rules: [{match: {cookie: beta=1}, lane: gray}]`)
	const own = "N-D-Service-Group:[default] N-D-Service-Id:[orders] N-D-Service-Type:[gateway] N-D-Version:[1]"
	for _, middleware := range []bool{false, true} {
		reached, sent := throughProxy(t, p, middleware, stranger)
		same(t, reached, "A")
		same(t, fmt.Sprint(sent), "map[Accept:[*/*] "+own+"]")
		reached, sent = throughProxy(t, p, middleware, header("Cookie", "beta=1", "X-Lane", strings.Repeat("x", 9999)))
		same(t, reached, "G > A")
		same(t, fmt.Sprint(sent), "map[Cookie:[beta=1] "+own+" X-Lane:[gray]]")
	}
	same(t, p.log.count("dropping"), 0)
}

func TestOutgoingLeavesTheCallersHeadersAlone(t *testing.T) {
	p := start(t, "")
	h := http.Header{"Accept": append(make([]string, 0, 4), "a"), "x-lane": {"odd spelling"}, "X-Lane": {"gray", "blue"}}
	before := fmt.Sprint(h)
	sent := p.sent(routing.WithLane(plain, "gray"), t, h)
	sent.Add("Accept", "b")
	same(t, fmt.Sprint(sent), "map[Accept:[a b] X-Lane:[gray]]")
	same(t, fmt.Sprint(h), before)
	same(t, h["Accept"][:2][1], "")
}

func TestCarriedHeadersTravelAndMatchRules(t *testing.T) {
	p := start(t, `
routing: {lanes: {enabled: true, carry: [x-user]}}
services: {svc: {rules: [{match: {header: X-User=ann}, selector: version=2}]}}`)
	up, ann := fleet("A version=1", "B version=2"), p.serving("X-User", "ann", "Authorization", "secret")
	same(t, p.reach(ann, grpcCall(), up), "B")
	same(t, p.reach(ann, call("X-User", "bob"), up), "A B")
	same(t, fmt.Sprint(p.sent(ann, t, nil)), "map[X-User:[ann]]")
	same(t, fmt.Sprint(p.sent(ann, t, header("X-User", "bob"))), "map[X-User:[bob]]")

	_, changed := p.Outgoing(p.serving("X-User", "张"), grpcCall(), routing.Route{})
	same(t, changed, false)
}

func TestHeadersPastTheLimitsFailTheCall(t *testing.T) {
	p := start(t, "routing: {lanes: {enabled: true}, nepxion: {enabled: true}}")
	var many []string
	for i := range 100 {
		many = append(many, fmt.Sprint("n-d-x", i), "1")
	}
	check := func(ctx context.Context, c routing.Call) {
		t.Helper()
		_, err := p.Route(ctx, c)
		same(t, errors.Is(err, routing.ErrInvalid) && len(err.Error()) < 200, true)
	}
	for _, pairs := range [][]string{
		{"X-Lane", strings.Repeat("x", 257)}, {"X-Lane", "gr\x1bay"}, {"X-SC-LB-Hint", "é"}, {"n-d-version", strings.Repeat("1;", 5000)},
	} {
		check(p.serving(pairs...), call())
		check(plain, grpcCall(pairs...))
	}
	check(p.serving(many...), call())
	check(p.serving("n-d-x", strings.Repeat("x", 20000)), call())
	check(routing.WithLane(plain, "a\r\nX-Admin: 1"), call())
}
