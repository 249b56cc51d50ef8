package registrytest

import (
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func recordReadsBack(s *suite) {
	full := registration.Instance{
		ID: s.service + "-blue", Service: s.service, Host: "127.0.1.1", Port: 8443, Secure: true,
		Weight:   registration.WeightOf(2.5),
		Metadata: map[string]string{"version": "1.10", "Zone": "007", "empty": "", "text": "héllo <b> \"世界\" a=b,c"},
		Ports:    map[string]int{registration.PortGRPC: 9090, "admin": 9091},
	}
	idle, ipv6, named := s.instance(2), s.instance(3), s.instance(4)
	idle.Weight = registration.WeightOf(0)
	ipv6.Host, named.Host = "::1", "localhost"
	want := []registration.Instance{full, idle, ipv6, named}

	owner, caller := s.client(), s.client()
	for _, instance := range want {
		s.must(owner.Register(s.ctx(), instance))
	}
	s.watch(caller, s.service).sees(want...)
	s.lists(caller, s.service, want...)
}

// What a backend cannot store as it is must be refused by name, never altered.
func oddNamesAndKeys(s *suite) {
	owner, caller := s.client(), s.client()
	try := func(instance registration.Instance, culprit string) {
		err := owner.Register(s.ctx(), instance)
		if errors.Is(err, registration.ErrInvalid) && strings.Contains(err.Error(), culprit) {
			return
		}
		s.must(err)
		s.lists(caller, instance.Service, instance)
	}
	for i, suffix := range []string{".rpc", "_v2", "-API", ":1.0", "-订单"} {
		instance := instanceOf(s.service+strconv.Itoa(i)+suffix, 1)
		try(instance, instance.Service)
	}
	dotted := s.instance(1)
	dotted.Metadata = map[string]string{"app.version": "1", "app_version": "2", "app-version": "3"}
	try(dotted, "app.version")

	slashed := instanceOf(s.service+"x", 1)
	slashed.ID = "../a/b c*"
	try(slashed, slashed.ID)
}

func threeTwoFive(s *suite) {
	var (
		owners    []*registry.Registry
		watchers  []*watcher
		instances []registration.Instance
	)
	start := func(numbers ...int) {
		for _, n := range numbers {
			owner := s.started(s.instance(n))
			owners, watchers = append(owners, owner), append(watchers, s.watch(owner, s.service))
			instances = append(instances, s.instance(n))
		}
	}
	allSee := func() {
		for _, w := range watchers {
			w.sees(instances...)
		}
	}
	start(1, 2, 3)
	allSee()
	s.must(owners[0].Close(s.ctx()))
	watchers, instances = watchers[1:], instances[1:]
	allSee()
	start(4, 5, 6)
	allSee()
}

func oneClientManyInstances(s *suite) {
	w := s.watch(s.client(), s.service)
	w.sees(s.publish(s.service, 1, 2, 3)...)
	w.sees(s.publish(s.service, 1, 3)...)

	moved := s.instance(1)
	moved.Port++
	s.must(s.owner.Register(s.ctx(), moved))
	w.sees(moved, s.instance(3))

	s.must(s.owner.Deregister(s.ctx(), s.instance(9)))
	if _, err := s.owner.Status(s.ctx(), s.instance(2)); !errors.Is(err, registry.ErrNotRegistered) {
		s.Errorf("the status of a deregistered instance gave %v, want ErrNotRegistered", err)
	}
}

func liveChanges(s *suite) {
	instance := s.instance(1)
	instance.Metadata = map[string]string{"version": "1", "gone": "soon"}
	owner := s.started(instance)
	w := s.watch(s.client(), s.service)
	w.sees(instance)
	for version, weight := range []float64{6, 1, 3} {
		instance.Weight = registration.WeightOf(weight)
		instance.Metadata = map[string]string{"version": strconv.Itoa(version + 2)}
		s.must(owner.Register(s.ctx(), instance))
		w.until("the change", func(snapshot registry.Snapshot) bool {
			shown := up(snapshot.Instances())
			if len(shown) == 0 {
				s.Fatal("the instance was unlisted during a change")
			}
			return len(shown) == 1 && shown[0].Equal(instance)
		})
	}
}

// A gray instance that takes a stable one's address must not pass for it.
func restartInPlace(s *suite) {
	stable, gray := s.instance(1), s.instance(1)
	stable.Metadata = map[string]string{"version": "1"}
	gray.Metadata = map[string]string{"version": "2", "lane": "gray"}
	w := s.watch(s.client(), s.service)
	for _, instance := range []registration.Instance{stable, gray, stable} {
		owner := s.started(instance)
		w.sees(instance)
		s.must(owner.Close(s.ctx()))
	}
	w.sees()
}

func concurrentUse(s *suite) {
	client, ctx := s.client(), s.ctx()
	var running sync.WaitGroup
	var want []registration.Instance
	for n := 1; n <= 4; n++ {
		instance := s.instance(n)
		want = append(want, instance)
		running.Go(func() {
			for range 2 {
				_, listErr := client.Instances(ctx, s.service)
				if err := errors.Join(listErr, client.Register(ctx, instance), client.Deregister(ctx, instance), client.Register(ctx, instance)); err != nil {
					s.Error(err)
				}
			}
		})
	}
	running.Wait()
	s.watch(client, s.service).sees(want...)
}
