package nacos_test

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/rollcall/rollcall/adapters/nacos"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// TestFleet holds on every server, whatever each makes of the same requests.
func TestFleet(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*scene){
		"SpringReadsOurs":            springReadsOurs,
		"WeReadSprings":              weReadSprings,
		"NamespacesAndGroups":        namespacesAndGroups,
		"Clusters":                   clusters,
		"OneAddressCountsOnce":       oneAddressCountsOnce,
		"DownAsSoleInstance":         downAsSoleInstance,
		"DownAfterAnEdit":            downAfterAnEdit,
		"DownAndThenSole":            downAndThenSole,
		"OperatorsWeightWins":        operatorsWeightWins,
		"OutOfServiceKeepsTheWeight": outOfServiceKeepsTheWeight,
		"GrayNeverPassesForStable":   grayNeverPassesForStable,
		"LiveChangeAfterAnEdit":      liveChangeAfterAnEdit,
		"DeployedWhileOffline":       deployedWhileOffline,
	}
	t.Run("real", func(t *testing.T) {
		t.Parallel()
		together(t, startReal(t, testserver.Options{}), cases)
	})
	for name, version3 := range map[string]bool{"scripted2": false, "scripted3": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, server := startScripted(t, script{version3: version3})
			together(t, server, cases)
		})
	}
}

func springReadsOurs(s *scene) {
	instance := s.instance(1, "zone", "a")
	instance.Host, instance.Secure, instance.Weight = "::1", true, registration.WeightOf(0.1)
	instance.Ports = map[string]int{registration.PortGRPC: 9090}
	s.started(instance)
	got := s.spring().calls(instance)[0]
	want := texts("zone", "a", "secure", "true", "weight", "1", "gRPC_port", "9090", "rollcall_weight", "0.1", "rollcall_id", instance.ID)
	if got.Weight != 0.1 || !got.Ephemeral || got.Cluster != "DEFAULT" || !maps.EqualFunc(got.Metadata, want, func(a, b *string) bool { return *a == *b }) {
		s.Errorf("Spring reads %+v", got)
	}
	s.watch(s.client(), s.service).sees(instance)
}

func weReadSprings(s *scene) {
	plain, weighted, native := s.instance(1, "preserved.register.source", "SPRING_CLOUD"), s.instance(2), s.instance(3, nacos.ClusterKey, "HZ")
	plain.Secure, weighted.Weight, native.Weight = true, registration.WeightOf(6), registration.WeightOf(2)
	metadata := texts("preserved.register.source", "SPRING_CLOUD", "secure", "true")
	if s.alibaba { // r-nacos refuses a null.
		metadata["IPv6"] = nil
	}
	s.spring().register(host{IP: plain.Host, Port: 8080, Weight: 1, Enabled: true, Metadata: metadata})
	s.spring().register(host{IP: weighted.Host, Port: 8080, Weight: 1, Enabled: true, Metadata: texts("weight", "6")})
	s.spring().register(host{IP: native.Host, Port: 8080, Weight: 2, Enabled: true, Cluster: "HZ", Metadata: texts("weight", "6")})
	s.spring().register(host{IP: "127.0.1.4", Port: 8080, Weight: 1, Enabled: false})
	s.spring().register(host{IP: "127.0.1.5", Port: 0, Weight: 1, Enabled: true})
	operator := s.client()
	w := s.watch(operator, s.service)
	w.sees(plain, weighted, native)

	must(s.T, operator.SetOutOfService(s.ctx(), native, true))
	w.sees(plain, weighted)
	must(s.T, operator.SetOutOfService(s.ctx(), native, false))
	w.sees(plain, weighted, native)
}

func namespacesAndGroups(s *scene) {
	public, dev, grouped := s.instance(1), s.instance(2), s.instance(3)
	s.started(public)
	s.started(dev, "namespace=dev")
	s.started(grouped, "group=WAREHOUSE")
	caller := s.client()
	s.watch(s.client("namespace=dev"), s.service).sees(dev)
	s.watch(s.client("group=WAREHOUSE"), s.service).sees(grouped)
	own := s.watch(caller, s.service)
	own.sees(public)

	grouped.Service = registry.InGroup("WAREHOUSE", s.service)
	other := s.watch(caller, grouped.Service)
	other.sees(grouped)
	must(s.T, caller.SetOutOfService(s.ctx(), grouped, true))
	other.sees()

	// Two names for one service share a subscription, which must outlast either.
	public.Service = registry.InGroup("DEFAULT_GROUP", s.service)
	s.Run("alias", func(t *testing.T) { newScene(t, s.target).watch(caller, public.Service).sees(public) })
	s.started(s.instance(4))
	own.sees(s.instance(1), s.instance(4))
}

func clusters(s *scene) {
	owner := s.started(s.instance(1), "cluster=SH")
	first, second := s.instance(1, nacos.ClusterKey, "SH"), s.instance(2, nacos.ClusterKey, "HZ")
	s.started(second)
	s.watch(owner, s.service).sees(first, second)
	for _, h := range s.spring().calls(first, second) {
		if want := map[string]string{first.Host: "SH", second.Host: "HZ"}[h.IP]; h.Cluster != want {
			s.Errorf("%s is in cluster %s, want %s", h.IP, h.Cluster, want)
		}
	}
	if own := owner.Driver().(interface{ OwnMetadata() map[string]string }).OwnMetadata(); !maps.Equal(own, first.Metadata) {
		s.Errorf("the process's own metadata is %v", own)
	}
}

func oneAddressCountsOnce(s *scene) {
	w := s.watch(s.client(), s.service)
	var owners []*registry.Registry
	var latest registration.Instance
	for version := range 3 {
		latest = s.instance(1, "version", strconv.Itoa(version))
		latest.ID += "-" + strconv.Itoa(version)
		owners = append(owners, s.started(latest))
		w.sees(latest)
		s.watch(s.client(), s.service).sees(latest) // A new caller has no history to go by.
	}
	must(s.T, errors.Join(owners[0].Close(s.ctx()), owners[1].Close(s.ctx())))
	s.started(s.instance(2))
	w.sees(latest, s.instance(2))
	w.neverLost(1)
	if slices.ContainsFunc(w.history(), func(s registry.Snapshot) bool { return s.Len() == 2 && s.Shared()[0].Host == s.Shared()[1].Host }) {
		s.Error("one address was listed twice")
	}
}
