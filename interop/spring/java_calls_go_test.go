//go:build spring

package spring_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/nacos"
	"github.com/rollcall/rollcall/registration"
)

// steeringProperties turn one kind of steering on for each of two services. The app does so for hinted.
var steeringProperties = []string{
	"spring.cloud.loadbalancer.clients.weighted.configurations=weighted",
	"spring.cloud.loadbalancer.clients.zoned.configurations=zone-preference",
	"spring.cloud.loadbalancer.zone=a",
}

// tunedProperties are the switches that apply to a whole process.
var tunedProperties = []string{
	"spring.cloud.consul.discovery.query-passing=true",
	"spring.cloud.loadbalancer.nacos.enabled=${spring.cloud.nacos.discovery.enabled}",
	"spring.cloud.nacos.discovery.cluster-name=east",
}

func hint(value string) http.Header { return http.Header{"X-Sc-Lb-Hint": {value}} }

func (c callers) everyClient(t *testing.T) {
	c.startGo(t, goSpec{service: "plain", name: "go"})
	reachGo(t, c.routes(t, "plain", 1))
}

func (c callers) secure(t *testing.T) {
	c.startGo(t, goSpec{service: "secure", name: "go", configure: func(cfg *rollcall.Config) {
		cfg.ListenTLS = rollcall.ServerTLS{CertFile: c.cert.CertFile, KeyFile: c.cert.KeyFile}
	}})
	if got := c.servlet.awaitList(t, "secure", 1)[0]; !got.Secure || !strings.HasPrefix(got.URI, "https://") {
		t.Errorf("Spring reads %+v, want a secure instance", got)
	}
	reachGo(t, c.routes(t, "secure", 1))
}

func reachGo(t *testing.T, routes []route) {
	t.Helper()
	for _, r := range routes {
		for _, method := range readsAndWrites {
			if name, err := r.call(t.Context(), method, nil); err != nil || name != "go" {
				t.Errorf("%s through %s: answered by %q, error %v", method, r.name, name, err)
			}
		}
	}
}

func (c callers) metadata(t *testing.T) {
	s := c.startGo(t, goSpec{service: "described", weight: 2.6, metadata: map[string]string{
		"version": "1.10", "zone": "a", "hint": "blue", "camelCase": "größe 1", "team.name": "shop",
	}})
	want := map[string]string{"version": "1.10", "zone": "a", "hint": "blue", "camelCase": "größe 1", "weight": "3", "secure": "false"}
	if c.onConsul() {
		want["rollcall_key_team_2ename"] = "shop"
	} else {
		want["team.name"], want["nacos.cluster"] = "shop", "DEFAULT"
	}
	registered, err := s.node.Auto().Registration()
	must(t, err)
	got := c.servlet.awaitList(t, "described", 1)[0]
	if got.Secure || got.URI != registered.URI().String() {
		t.Errorf("Spring reads %+v, want %s", got, registered.URI())
	}
	for key, value := range want {
		if got.Metadata[key] != value {
			t.Errorf("Spring reads %s=%q, want %q", key, got.Metadata[key], value)
		}
	}

	must(t, s.node.Auto().Update(t.Context(), func(i *registration.Instance) { i.Metadata["version"] = "1.11" }))
	eventually(t, func() error {
		version := c.servlet.awaitList(t, "described", 1)[0].Metadata["version"]
		return unless(version == "1.11", "Spring still reads version %s", version)
	})
}

// unlikePair starts two instances that differ in all that Spring can steer by, and returns a route to them.
func (c callers) unlikePair(t *testing.T, service string) route {
	c.startGo(t, goSpec{service: service, name: "a", weight: 3, metadata: map[string]string{"zone": "a", "hint": "blue"}})
	c.startGo(t, goSpec{service: service, name: "b", metadata: map[string]string{"zone": "b", "hint": "green"}})
	c.servlet.awaitList(t, service, 2)
	return c.servlet.route("template", service)
}

// wantShare checks how many of 40 calls go to a. The slack is for a list that is reloaded in another order.
func wantShare(t *testing.T, r route, header http.Header, want, slack int) {
	t.Helper()
	if shares := r.shares(t, 40, header); shares["a"] < want-slack || shares["a"] > want+slack {
		t.Errorf("calls went to %v, want %d of them at a", shares, want)
	}
}

func (c callers) steering(t *testing.T) {
	together(t, scenes{
		"weight": func(t *testing.T) { wantShare(t, c.unlikePair(t, "weighted"), nil, 30, 3) },
		"zone":   func(t *testing.T) { wantShare(t, c.unlikePair(t, "zoned"), nil, 40, 0) },
		"hint": func(t *testing.T) {
			r := c.unlikePair(t, "hinted")
			wantShare(t, r, hint("blue"), 40, 0)
			wantShare(t, r, hint("green"), 0, 0)
		},
	})
}

func (c callers) ignoredByDefault(t *testing.T) {
	wantShare(t, c.unlikePair(t, "unsteered"), hint("blue"), 20, 3)
}

func (c callers) nacosLoadBalancer(t *testing.T) {
	if c.onConsul() {
		t.Skip("it is for Nacos alone")
	}
	in := func(cluster string) map[string]string { return map[string]string{nacos.ClusterKey: cluster} }
	c.startGo(t, goSpec{service: "clustered", name: "heavy", weight: 4, metadata: in("east")})
	c.startGo(t, goSpec{service: "clustered", name: "light", metadata: in("east")})
	c.startGo(t, goSpec{service: "clustered", name: "far", weight: 100, metadata: in("west")})
	idle := c.startGo(t, goSpec{service: "clustered", name: "idle", metadata: in("east"), configure: func(cfg *rollcall.Config) {
		cfg.Self.Weight = registration.WeightOf(0)
	}})
	idle.awaitUp(t, "clustered", 4)
	c.tuned.awaitList(t, "clustered", 3)
	// The pick is random: heavy expects 240, and 195 is over five deviations from that and from an even share.
	if shares := c.tuned.route("template", "clustered").shares(t, 300, nil); shares["heavy"] < 195 || shares["light"] == 0 || shares["far"] > 0 {
		t.Errorf("calls went to %v, want 4 to 1 and none far", shares)
	}

	c.servlet.awaitList(t, "clustered", 3)
	if shares := c.servlet.route("template", "clustered").shares(t, 60, nil); min(shares["heavy"], shares["light"], shares["far"]) < 17 || shares["idle"] > 0 {
		t.Errorf("by default calls went to %v, want even shares and none idle", shares)
	}
}
