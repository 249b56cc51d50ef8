//go:build spring

package spring_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/registration"
)

// servers are two Java instances under a context path and, on Nacos, in another
// group, and a Go process that calls them as stock.
type servers struct {
	fleet
	a, b      *java
	caller    *service
	listed    string                 // their name in discovery
	configure func(*rollcall.Config) // of a caller
}

func (f fleet) goCallsJava(t *testing.T) {
	const name, group = "stock_service", "WAREHOUSE"
	inGroup := "spring.cloud.nacos.discovery.group=" + group
	s := servers{fleet: f, listed: name}
	s.a = f.launchJava(t, javaSpec{service: name, name: "a", contextPath: "/api", properties: []string{inGroup},
		metadata: map[string]string{"version": "1.10", "zone": "a", "hint": "blue", "weight": "3"}})
	// b gives its weight and zone in its registry's own way, where there is one.
	s.b = f.launchJava(t, javaSpec{service: name, name: "b", contextPath: "/api", secure: true,
		properties: []string{inGroup, "spring.cloud.nacos.discovery.weight=2.5", "spring.cloud.nacos.discovery.metadata.zone=b",
			"spring.cloud.consul.discovery.metadata.weight=2.5", "spring.cloud.consul.discovery.instance-zone=b"},
		metadata: map[string]string{"version": "1.10", "hint": "green"}})
	awaitReady(t, s.a, s.b)

	var peer rollcall.ServiceConfig
	peer.Name, peer.BasePath, peer.TLS.CAFile = name, "/api", f.cert.CAFile
	if !f.onConsul() {
		peer.Group, s.listed = group, group+"@@"+name
	}
	peer.Routing.Hint.Enabled = true
	s.configure = func(cfg *rollcall.Config) { cfg.Services = map[string]rollcall.ServiceConfig{"stock": peer} }
	s.caller = f.startGo(t, goSpec{configure: s.configure})
	s.awaitBoth(t)

	t.Run("Metadata", s.metadata)
	t.Run("Calls", s.calls)
	t.Run("Zone", s.zone)
	t.Run("Faults", s.faults)
	t.Run("FailingCheck", s.failingCheck)
	s.restart(t) // Not a subtest: a process reports to the test that started it.
	t.Run("OutOfService", s.outOfService)
}

func (s servers) awaitBoth(t *testing.T) {
	t.Helper()
	s.caller.awaitUp(t, s.listed, 2)
	s.caller.route("stock").awaitAnswerFrom(t, "a")
	s.caller.route("stock").awaitAnswerFrom(t, "b")
}

func (s servers) metadata(t *testing.T) {
	type facts struct {
		secure              bool
		weight              registration.Weight
		version, zone, hint string
	}
	want := map[int]facts{
		s.a.port: {false, registration.WeightOf(3), "1.10", "a", "blue"},
		s.b.port: {true, registration.WeightOf(2.5), "1.10", "b", "green"},
	}
	for _, i := range s.caller.awaitUp(t, s.listed, 2) {
		if got := (facts{i.Secure, i.Weight, i.Metadata["version"], i.Metadata["zone"], i.Metadata["hint"]}); got != want[i.Port] {
			t.Errorf("Go reads %+v, want %+v", i, want[i.Port])
		}
	}
}

func (s servers) calls(t *testing.T) {
	for value, want := range map[string]string{"blue": "a", "green": "b"} {
		// A hint gives way while its instance stalls, so this waits for a clean run. No call may fail.
		eventually(t, func() error {
			for i := range 12 {
				name, err := s.caller.route("stock").call(t.Context(), readsAndWrites[i%2], hint(value))
				must(t, err)
				if name != want {
					return fmt.Errorf("with hint %s, %s answered", value, name)
				}
			}
			return nil
		})
	}
}

func (s servers) zone(t *testing.T) {
	near := s.startGo(t, goSpec{metadata: map[string]string{"zone": "b"}, configure: s.configure})
	near.awaitUp(t, s.listed, 2)
	// On a busy machine, b can stall for long enough to be passed over.
	eventually(t, func() error {
		shares := near.route("stock").shares(t, 30, nil)
		return unless(shares["a"] == 0, "from zone b, calls went to %v", shares)
	})
}

// faults checks the app's own switches.
func (s servers) faults(t *testing.T) {
	s.a.post(t, "/fault?status=503&delayMillis=300", "{}")
	defer s.a.post(t, "/fault", "{}")
	start := time.Now()
	_, err := send(t.Context(), s.a.http, s.a.base+"/work", "", nil)
	if took := time.Since(start); err == nil || !strings.Contains(err.Error(), "/work: 503") || took < 300*time.Millisecond {
		t.Errorf("got %v after %s, want a slow 503", err, took)
	}
}

// wantOnlyB checks that a, which still answers, gets no calls, even those that ask for it.
func (s servers) wantOnlyB(t *testing.T) {
	t.Helper()
	s.caller.awaitUp(t, s.listed, 1)
	r := s.caller.route("stock")
	// The balancer hears of a list just after discovery does.
	eventually(t, func() error { return unless(r.shares(t, 1, hint("blue"))["b"] == 1, "a still gets calls") })
	for _, header := range []http.Header{nil, hint("blue")} {
		if shares := r.shares(t, 50, header); shares["a"] > 0 {
			t.Errorf("calls went to %v", shares)
		}
	}
	route{"direct", s.a.base + "/work", s.a.http}.awaitAnswerFrom(t, "a")
}

func (s servers) failingCheck(t *testing.T) {
	if !s.onConsul() {
		t.Skip("Nacos runs no checks on Spring's instances")
	}
	s.a.post(t, "/fault?healthy=false", "{}")
	s.wantOnlyB(t)
	s.a.post(t, "/fault", "{}")
	s.awaitBoth(t)
}

func (s servers) restart(t *testing.T) {
	r := s.caller.route("stock")
	load := startTraffic(t, 50*time.Millisecond, reads, r, r, r, r)
	for _, j := range []*java{s.a, s.b} {
		load.awaitAnswersFrom(t, "a", "b")
		j.Terminate()
		j.Start()
		awaitReady(t, j)
		s.caller.awaitUp(t, s.listed, 2)
	}
	load.awaitAnswersFrom(t, "a", "b")
	load.finish()
}

func (s servers) outOfService(t *testing.T) {
	s.takeOutOfService(t, s.a)
	s.wantOnlyB(t)
}
