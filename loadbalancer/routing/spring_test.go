package routing_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/rollcall/rollcall/loadbalancer/routing"
)

func TestHint(t *testing.T) {
	up := fleet("A hint=a", "B hint=b", "D hint=default")
	same(t, start(t, lanesOn).reach(plain, call("X-SC-LB-Hint", "a"), up), "A B D")
	p := start(t, "services: {svc: {hint: {enabled: true}}}")
	same(t, p.reach(plain, call(), up), "D > A B D")
	same(t, p.reach(plain, grpcCall("X-SC-LB-Hint", "a"), up), "A > A B D")
	same(t, p.reach(plain, call("X-SC-LB-Hint", "A"), up), "A B D")
	same(t, p.sent(plain, t, header("X-SC-LB-Hint", "a")).Get("X-SC-LB-Hint"), "a")
	served := context.WithValue(plain, http.ServerContextKey, &http.Server{})
	same(t, p.reach(p.Inbound(served, routing.Header{}), call("X-SC-LB-Hint", "a"), up), "A > A B D")
	p = start(t, lanesOn+"services: {svc: {hint: {default: b}}}")
	same(t, p.reach(plain, call(), up), "B > A B D")
	same(t, p.reach(p.serving("X-SC-LB-Hint", "a"), call(), up), "A > A B D")
}

func TestAPIVersion(t *testing.T) {
	up := fleet("A API_VERSION=1", "B API_VERSION=2.0.0", "C API_VERSION=v2.1", "D")
	for _, c := range []struct {
		config string
		call   routing.Call
		want   string
	}{
		{"header: X-V", call("X-V", "v2"), "B"},
		{"header: X-V", grpcCall("X-V", "2.1.0"), "C"},
		{"header: X-V, default: 1.0", call(), "A"},
		{"header: X-V, fallback: true", call("X-V", "2"), "B > A B C D"},
		{"header: X-V, fallback: true", call(), "A B C D"},
		{"query: v", routing.Call{Service: "svc", RawQuery: "av=1&v=2%2E1"}, "C"},
		{"path_segment: 0", routing.Call{Service: "svc", Path: "/v1/items"}, "A"},
		{"path_segment: 1", routing.Call{Service: "svc", Path: "/api/v2"}, "B"},
		{"media_type_parameter: version", call("Accept", `text/html, application/json; Version="2.1"`), "C"},
		{"header: X-V", call("X-V", "3"), "no instance of svc matches API version 3.0.0: 4 are up, with API_VERSION 1, 2.0.0, v2.1 or none"},
		{"header: X-V, default: 1", call("X-V", "1.x"),
			"no instance of svc matches a call without a valid API version: 4 are up, with API_VERSION 1, 2.0.0, v2.1 or none"},
	} {
		same(t, start(t, "services: {svc: {api_version: {"+c.config+"}}}").reach(plain, c.call, up), c.want)
	}
}

func TestPreferredInstance(t *testing.T) {
	sticky := call("Cookie", "a=1; sc-lb-instance-id=10.0.0.1#80#DEFAULT#G@@svc; own=B")
	same(t, start(t, "").Preferred(plain, sticky), "")
	same(t, start(t, "services: {svc: {sticky_cookie: {name: own}}}").Preferred(plain, sticky), "B")
	p := start(t, "services: {svc: {sticky_cookie: {enabled: true}}}")
	same(t, p.Preferred(plain, sticky), "10.0.0.1#80#DEFAULT#G@@svc")
	same(t, p.Preferred(routing.WithPreferredInstance(plain, "C"), sticky), "C")

	with, _ := p.Route(plain, sticky)
	without, _ := p.Route(plain, call())
	same(t, with, without)
}
