package main

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/cmd/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func TestOnServers(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB, testserver.Options) *testserver.Server{
		"nacos": testserver.Nacos, "consul": testserver.Consul, "etcd": testserver.Etcd, "redis": testserver.Redis,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t, testserver.Options{Auth: true})
			secret := server.Password + server.Token
			operate(t, server.URL())

			wrongPort := at(t, server.URLVia(testserver.FreeAddr(t)))
			wrongPort.run(exitFailed, "doctor").says("fail registry", "fix: nothing listens there: check the port").omits(secret)
			wrongPort.run(exitUnreachable, "ls", "--timeout=500ms").says("run rollcall doctor").omits(secret)

			wrongSecret := at(t, strings.Replace(server.URL(), secret, "not-the-secret", 1))
			wrongSecret.run(exitFailed, "doctor").says("fail login", "fix: check").omits("not-the-secret")
			wrongSecret.run(exitDenied, "ls", "inventory", "--json").omits("not-the-secret", "[]")

			if name == "nacos" {
				_, closed, _ := net.SplitHostPort(testserver.FreeAddr(t))
				configured(t, "registry: {url: %q, grpc_port: %s}", server.URL(), closed).run(exitFailed, "doctor").says("fix: open Nacos's gRPC port")
			}
		})
	}
}

func TestOnLocal(t *testing.T) {
	t.Parallel()
	operate(t, localURL(t))
}

func TestOnGossip(t *testing.T) {
	t.Parallel()
	seed := testserver.FreeAddr(t)
	url := fmt.Sprintf("gossip://%s?bind=%[1]s", seed) // The command must leave that port to the service.
	at(t, url).run(exitUnreachable, "ls").says("no member of the cluster answers")
	operate(t, url)
}

// operate does an operator's round.
func operate(t *testing.T, url string) {
	one, _ := peer(t, "one", "1.10")
	two, server := peer(t, "two", "2.0")
	two.Weight = registration.WeightOf(3)
	client, u := owner(t, url, one, two), at(t, url)
	eventually(t, "both", func() bool { listed, _ := client.List(t.Context(), "inventory"); return len(listed) == 2 })

	if got := decoded[[]registration.Instance](u.run(0, "ls", "inventory", "--json")); len(got) != 2 || !got[0].Equal(one) || !got[1].Equal(two) {
		t.Fatalf("listed %v", got)
	}
	u.run(0, "ls").says("inventory 2 0 0 1.10 (1), 2.0 (1)")
	if r := u.run(0, "ls", "invetnory", "--json").says(`did you mean "inventory"?`).omits("warning"); r.out != "[]\n" {
		t.Errorf("an empty list is %q", r.out)
	}
	u.run(0, "explain", "inventory").says("75.0% two", "25.0% one")
	u.run(0, "call", "inventory/items?id=1", "-l", "version=2.0").says("two got GET /items?id=1")

	watch := u.start("watch", "inventory")
	watch.awaits("listed inventory two")
	u.run(0, "status", "inventory", "two", "out").says("OUT_OF_SERVICE", "rollcall status inventory "+two.Addr()+" up")
	if client.Traits().HidesOutOfService {
		watch.awaits("removed inventory two")
	} else {
		watch.awaits("changed inventory two status UP -> OUT_OF_SERVICE")
	}
	watch.stop()
	u.run(0, "explain", "inventory").says("100.0% one")
	name := "two"
	if client.Traits().HidesOutOfService && !testserver.UsesAlibabaNacos() { // r-nacos has no list with it.
		u.run(exitNotFound, "status", "inventory", name, "up").says("bring it back by its host:port")
		name = two.Addr()
	} else {
		u.run(0, "ls", "inventory").says("two " + two.Addr() + " OUT_OF_SERVICE")
	}
	u.run(0, "status", "inventory", name, "up").says("two " + two.Addr() + " UP")
	u.run(exitNotFound, "status", "inventory", "twp", "out").says(`the nearest ID is "two"`)

	configured(t, "{service: orders, listen: '127.0.0.1:0', registry: %q, weight: 0.5, metadata: {a.b: 1.10}}", url).
		run(0, "doctor").says("ok read-back", "would advertise 127.0.0.1", "(2 tried)").omits("warn")
	server.Close()
	u.run(exitFailed, "doctor", "inventory", "invetnory", "--read-only").
		says("two of inventory is listed as UP, but "+two.Addr()+" cannot be reached", "advertise.host", `did you mean "inventory"?`)
	for _, service := range []string{"orders", fleet.ProbeService} {
		eventually(t, "no record of "+service, func() bool { listed, err := client.List(t.Context(), service); return err == nil && len(listed) == 0 })
	}
}

func TestStatusBringsBackWhatNacosHidesInAnotherCluster(t *testing.T) {
	t.Parallel()
	server := testserver.Nacos(t, testserver.Options{})
	instance := registration.Instance{Service: "inventory", Host: "127.0.0.1", Port: 81, Metadata: map[string]string{"nacos.cluster": "east"}}
	client, u := owner(t, server.URL(), instance), at(t, server.URL())
	for _, name := range []string{instance.Addr(), instance.DefaultID()} {
		eventually(t, "it listed", func() bool { listed, _ := client.List(t.Context(), "inventory"); return len(listed) == 1 })
		u.run(0, "status", "inventory", name, "out").says("no instance of inventory is up now", "--cluster east")
		u.run(0, "status", "inventory", name, "up", "--cluster=east").says(instance.Addr() + " UP")
	}
}

// Proxies route by Consul's tags, so no record but the service's own may have them.
func TestOtherRecordsLackTheServicesTags(t *testing.T) {
	t.Parallel()
	server := testserver.Consul(t, testserver.Options{})
	u := configured(t, "{service: orders, listen: '127.0.0.1:0', registry: {url: %q, tags: [route=orders], check: {http: /healthz, interval: 1s}}}", server.URL())
	u.run(0, "doctor").says("ok read-back") // A tag would read back as metadata.
	db, _ := peer(t, "", "")
	u.start("register", "db", db.Addr()).awaits("msg=registered")
	listed, err := server.Request(t.Context(), "GET", "/v1/health/service/db", "")
	must(t, err)
	result{t, listed, ""}.says(db.Host).omits("route=orders", "http")
}

func TestReadOnlyBackend(t *testing.T) {
	t.Parallel()
	one, _ := peer(t, "one", "1")
	u := at(t, "static://inventory="+one.Addr())
	u.run(0, "ls", "inventory").says(one.Addr())
	u.run(0, "doctor").omits("read-back")
	u.run(exitUnsupported, "status", "inventory", one.Addr(), "out").says("on this backend")
	u.run(exitUnsupported, "register", "db", one.Addr())
}

func TestSeveralRegistries(t *testing.T) {
	t.Parallel()
	one, _ := peer(t, "one", "1")
	first, second := localURL(t), localURL(t)
	clients := []*registry.Registry{owner(t, first, one), owner(t, second, one)}
	configured(t, "registries: [%q, %q]", first, second).run(0, "status", "inventory", "one", "out")
	for _, client := range clients {
		if listed, err := client.List(t.Context(), "inventory"); err != nil || listed[0].Status != registration.StatusOutOfService {
			t.Errorf("%s lists %v, %v", client, listed, err)
		}
	}
	configured(t, "registries: [%q, 'consul://%s']", first, testserver.FreeAddr(t)).run(0, "ls", "inventory").says("warning: consul://", "one "+one.Addr())
}
