package nacos_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func TestOutages(t *testing.T) {
	t.Parallel()
	server := startReal(t, testserver.Options{})
	together(t, server, map[string]func(*scene){
		"Failover":            failover,
		"BlackHole":           blackHole,
		"SlowServer":          slowServer,
		"DownAtStart":         downAtStart,
		"SilentAtStart":       silentAtStart,
		"OnlyTheHTTPPortOpen": onlyTheHTTPPortOpen,
		"DownWithoutHTTP":     downWithoutHTTP,
		"LeavingWithoutHTTP":  leavingWithoutHTTP,
	})
	t.Run("GracefulShutdown", func(t *testing.T) { gracefulShutdown(newScene(t, server)) })
}

func broken(snapshot registry.Snapshot) bool { return snapshot.Err != nil }

func failover(s *scene) {
	proxies := []*testserver.Proxy{testserver.NewNacosProxy(s.T, s.Addr), testserver.NewNacosProxy(s.T, s.Addr)}
	url := s.URLVia(proxies[0].Addr, proxies[1].Addr)
	proxies[1].Cut()
	owner, w := s.open(url), s.watch(s.open(url), s.service)
	want := []registration.Instance{s.instance(1)}
	must(s.T, owner.Register(s.ctx(), want[0]))
	w.sees(want...)
	for inUse := range 2 {
		proxies[1-inUse].Restore()
		proxies[inUse].Cut()
		want = append(want, s.instance(len(want)+1))
		must(s.T, owner.Register(s.ctx(), want[len(want)-1]))
		w.sees(want...)
	}
	w.neverLost(1)
}

// Nothing closes, and the first server still accepts connections.
func blackHole(s *scene) {
	silent, spare := testserver.NewNacosProxy(s.T, s.Addr), testserver.NewNacosProxy(s.T, s.Addr)
	spare.Cut()
	first, second := s.instance(1), s.instance(2)
	owner := s.open(s.URLVia(silent.Addr, spare.Addr))
	must(s.T, owner.Register(s.ctx(), first))
	w := s.watch(owner, s.service)
	w.sees(first)

	silent.Blackhole()
	w.until("the outage", broken)
	eventually(s.T, func() error {
		_, err := owner.Status(s.ctx(), first)
		return unless(errors.Is(err, registry.ErrNotRegistered), "the owner reports %v", err)
	})
	spare.Restore()
	s.started(second)
	silent.Cut()
	w.sees(first, second)
	w.neverLost(1)
}

// The proxy delivers what it has held back, as a server does after a long pause.
func slowServer(s *scene) {
	proxy, instance := testserver.NewNacosProxy(s.T, s.Addr), s.instance(1)
	owner := s.open(s.URLVia(proxy.Addr))
	must(s.T, owner.Register(s.ctx(), instance))
	direct := s.watch(s.client(), s.service)
	direct.sees(instance)
	own := s.watch(owner, s.service)
	own.sees(instance)

	proxy.Blackhole()
	own.until("the outage", broken)
	_, err := owner.List(s.ctx(), s.service) // By its end, the registration's check has failed too.
	says(s.T, err, "no answer")
	proxy.Restore()
	if status, err := owner.Status(s.ctx(), instance); errors.Is(err, registry.ErrNotRegistered) {
		s.Errorf("the owner gave up its record: %s, %v", status, err)
	}
	s.started(s.instance(2))
	direct.sees(instance, s.instance(2))
	direct.neverLost(1)
}

func downAtStart(s *scene) {
	proxy := testserver.NewNacosProxy(s.T, s.Addr)
	proxy.Cut()
	client, instance, ctx := s.open(s.URLVia(proxy.Addr)), s.instance(1), s.ctx()
	_, err := client.List(ctx, s.service)
	says(s.T, err, proxy.Addr, "refused")
	if strings.Contains(fmt.Sprint(err), "answers HTTP") {
		s.Errorf("a server that is down was taken for a closed gRPC port: %v", err)
	}
	registered := make(chan error, 1)
	go func() { registered <- client.Register(ctx, instance) }()
	w := s.watch(client, s.service)
	w.until("the outage", broken)
	proxy.Restore()
	must(s.T, <-registered)
	w.sees(instance)
}

func silentAtStart(s *scene) {
	proxy := testserver.NewNacosProxy(s.T, s.Addr)
	proxy.Blackhole()
	client := s.open(s.URLVia(proxy.Addr))
	ctx, cancel := context.WithTimeout(s.ctx(), 200*time.Millisecond)
	defer cancel()
	for _, err := range []error{client.Ping(ctx), client.Register(ctx, s.instance(1))} {
		says(s.T, err, proxy.Addr)
		if !errors.Is(err, context.DeadlineExceeded) {
			s.Errorf("got %v, want the deadline", err)
		}
	}
	_, err := client.List(s.ctx(), s.service)
	says(s.T, err, "no answer in 3s")
}

func onlyTheHTTPPortOpen(s *scene) {
	closed := testserver.FreeAddr(s.T)
	_, port, _ := net.SplitHostPort(closed)
	_, err := s.open(s.URL()+"?grpc_port="+port).List(s.ctx(), s.service)
	says(s.T, err, s.Addr+": it answers HTTP", "gRPC port "+closed, "grpc_port")
}

func downWithoutHTTP(s *scene) {
	web, instance := testserver.NewProxy(s.T, s.Addr), s.instance(1)
	owner, java := s.open(fmt.Sprintf("%s?grpc_port=%d", s.URLVia(web.Addr), s.grpcPort)), s.spring()
	must(s.T, owner.Register(s.ctx(), instance))
	java.calls(instance)
	web.Blackhole()
	must(s.T, owner.SetStatus(s.ctx(), instance, registration.StatusDown))
	java.calls()
}

// An operator's changes outlast a spell away, even if the HTTP port fails as that begins.
func leavingWithoutHTTP(s *scene) {
	web, weighed, offline := testserver.NewProxy(s.T, s.Addr), s.instance(1), s.instance(2)
	owner, java := s.open(fmt.Sprintf("%s?grpc_port=%d", s.URLVia(web.Addr), s.grpcPort)), s.spring()
	must(s.T, errors.Join(owner.Register(s.ctx(), weighed), owner.Register(s.ctx(), offline)))
	for _, shown := range java.calls(weighed, offline) {
		if shown.IP == weighed.Host {
			s.editInConsole(shown, 5, true)
		} else {
			s.editInConsole(shown, 1, false)
		}
	}
	want, w := weighed, s.watch(s.client(), s.service)
	want.Weight = registration.WeightOf(5)
	w.sees(want)

	web.Cut()
	must(s.T, errors.Join(owner.Deregister(s.ctx(), weighed), owner.SetStatus(s.ctx(), offline, registration.StatusDown)))
	w.sees()
	web.Restore()
	must(s.T, errors.Join(owner.SetStatus(s.ctx(), offline, registration.StatusUp), owner.Register(s.ctx(), weighed)))
	w.sees(want)
	if status, err := owner.Status(s.ctx(), offline); err != nil || status != registration.StatusOutOfService {
		s.Errorf("the instance that was offline is %s, %v", status, err)
	}
}

func gracefulShutdown(s *scene) {
	first, second := s.instance(1, "version", "1"), s.instance(2)
	owner := s.started(first)
	s.started(second)
	first.Metadata["version"] = "2"
	must(s.T, owner.Register(s.ctx(), first))
	w := s.watch(s.client(), s.service)
	w.sees(first, second)
	s.Terminate()
	w.until("the outage", broken)
	s.Start()
	w.sees(first, second)
	w.neverLost(2)
}

func TestShutdownThatPushesAShorterList(t *testing.T) {
	t.Parallel()
	for left := range 3 {
		server, target := startScripted(t, script{})
		s := newScene(t, target)
		for n := 1; n <= 3; n++ {
			s.started(s.instance(n))
		}
		w := s.watch(s.client(), s.service)
		w.sees(s.instance(1), s.instance(2), s.instance(3))
		server.locked(func() {
			server.refuse = func(string, int) int { return 300 }
			list := server.list("public/DEFAULT_GROUP/" + s.service)
			list.Hosts = list.Hosts[:left]
			for _, client := range server.clients {
				must(t, client.stream.Send(wire{ServiceInfo: list}.payload("NotifySubscriberRequest")))
			}
		})
		w.until("the outage", broken)
		w.neverLost(3)
	}
}

func TestAskedToReconnect(t *testing.T) {
	t.Parallel()
	server, target := startScripted(t, script{})
	s := newScene(t, target)
	w := s.watch(s.started(s.instance(1)), s.service)
	w.sees(s.instance(1))
	before := server.count("Instance")
	server.locked(func() {
		for _, client := range server.clients {
			must(t, client.stream.Send(wire{RequestID: "1"}.payload("ConnectResetRequest")))
		}
	})
	eventually(t, func() error {
		return unless(server.count("ServerCheck") >= 4 && server.count("Instance") > before, "the client stayed")
	})
	w.sees(s.instance(1))
	w.neverLost(1)
}

func TestRegistrationsRefusedAfterAReconnect(t *testing.T) {
	t.Parallel()
	server, target := startScripted(t, script{})
	s := newScene(t, target)
	instance := s.instance(1)
	owner := s.started(instance)
	before := server.count("Instance")
	server.locked(func() {
		server.refuse = func(kind string, _ int) int { return map[string]int{"Instance": 500}[kind] }
		for _, client := range server.clients {
			client.hangUp()
		}
	})
	eventually(t, func() error { return unless(server.count("Instance") >= before+3, "the owner gave up") })
	if _, err := owner.Status(s.ctx(), instance); !errors.Is(err, registry.ErrNotRegistered) {
		t.Errorf("meanwhile the status gave %v, want ErrNotRegistered", err)
	}
	server.locked(func() { server.refuse = nil })
	s.spring().calls(instance)
}

func TestServerThatIsStarting(t *testing.T) {
	t.Parallel()
	_, target := startScripted(t, script{refuse: func(kind string, nth int) int {
		if nth <= 3 {
			return map[string]int{"ServerCheck": 300, "HealthCheck": 301}[kind]
		}
		return 0
	}})
	s := newScene(t, target)
	s.watch(s.started(s.instance(1)), s.service).sees(s.instance(1))
}

func TestMetadataThatCannotBeCorrected(t *testing.T) {
	t.Parallel()
	_, target := startScripted(t, script{refuse: func(kind string, _ int) int { return map[string]int{"edit": 403}[kind] }})
	s := newScene(t, target)
	stable, java := s.instance(1, "version", "1"), s.spring()
	owner := s.started(stable)
	s.editInConsole(java.calls(stable)[0], 1, true)
	says(t, owner.Register(s.ctx(), s.instance(1, "version", "2")), `"version" reads back as "1", not "2"`, "console")
	java.calls()
}
