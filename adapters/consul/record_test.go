package consul_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
)

// cases runs tests side by side on one server.
func cases(t *testing.T, server *testserver.Server, tests map[string]func(*testing.T, *testserver.Server)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server)
		})
	}
}

func TestRecords(t *testing.T) {
	t.Parallel()
	cases(t, testserver.Consul(t, testserver.Options{}), map[string]func(*testing.T, *testserver.Server){
		"WrittenForSpring":    writtenForSpring,
		"ReadFromSpring":      readFromSpring,
		"Health":              healthOfOthers,
		"Names":               names,
		"KeysAndWeights":      keysAndWeights,
		"Limits":              limits,
		"SharedID":            sharedID,
		"HTTPCheck":           httpCheck,
		"Datacenter":          datacenter,
		"OwnerOutOfService":   ownerOutOfService,
		"OperatorMaintenance": operatorMaintenance,
		"OperatorWeights":     operatorWeights,
		"OverwrittenMetadata": overwrittenMetadata,
	})
}

func writtenForSpring(t *testing.T, server *testserver.Server) {
	instance := instanceOf("written", 1)
	instance.Secure, instance.Weight, instance.Metadata = true, registration.WeightOf(6), map[string]string{"zone": "a"}
	started(t, with(server.URL(), "tags=blue,edge"), instance)

	got := storedOn(t, server, "written?passing", "node0")[0]
	delete(got.Service.Meta, "rollcall_written")
	want := map[string]string{"secure": "true", "weight": "6", "zone": "a", "rollcall_service": "written"}
	if s := got.Service; !maps.Equal(s.Meta, want) || s.Address != instance.Host || s.Port != instance.Port ||
		s.Weights.Passing != 6 || !slices.Equal(s.Tags, []string{"blue", "edge"}) {
		t.Errorf("stored %+v", s)
	}
	if check := got.Checks[len(got.Checks)-1]; check.CheckID != "service:written-1" || check.Type != "ttl" {
		t.Errorf("its check is %+v", check)
	}
}

func readFromSpring(t *testing.T, server *testserver.Server) {
	for _, record := range []string{
		`{"ID":"a","Name":"java","Address":"Host-1","Port":1,"Meta":{"secure":"true","weight":"5","zone":"new"},"Tags":["contextPath=/x","zone=old","plain"]}`,
		`{"ID":"b","Name":"java","Port":2,"Tags":["secure=false","version=1.10","group=a=b"],"Weights":{"Passing":6,"Warning":1}}`,
		`{"ID":"no-port","Name":"java"}`,
	} {
		put(t, server, "agent/service/register", record)
	}
	for n := 1; n <= 2; n++ { // Spring's default ID has no host in it.
		put(t, server, "catalog/register", fmt.Sprintf(`{"Node":"far%d","Address":"127.0.2.%[1]d","Service":{"ID":"java-80","Service":"java","Port":80}}`, n))
	}
	lists(t, open(t, server.URL()), "java",
		registration.Instance{ID: "a", Service: "java", Host: "Host-1", Port: 1, Secure: true, Weight: registration.WeightOf(5),
			Metadata: map[string]string{"zone": "new", "contextPath": "/x"}},
		registration.Instance{ID: "b", Service: "java", Host: "127.0.0.1", Port: 2, Weight: registration.WeightOf(6),
			Metadata: map[string]string{"version": "1.10", "group": "a=b"}},
		registration.Instance{ID: "java-80@far1", Service: "java", Host: "127.0.2.1", Port: 80},
		registration.Instance{ID: "java-80@far2", Service: "java", Host: "127.0.2.2", Port: 80})
}

func healthOfOthers(t *testing.T, server *testserver.Server) {
	for i, check := range []string{`"TTL":"1h","Status":"warning"`, `"TTL":"1h"`, `"TTL":"1h","Status":"passing"`, `"TTL":"1s","Status":"passing"`} {
		put(t, server, "agent/service/register", fmt.Sprintf(`{"ID":"health-%d","Name":"health","Address":"127.0.1.%[1]d","Port":8080,"Check":{%s}}`, i+1, check))
	}
	put(t, server, "agent/service/maintenance/health-3?enable=true", "")
	lists(t, open(t, server.URL()), "health", instanceOf("health", 1),
		as(instanceOf("health", 2), registration.StatusDown), as(instanceOf("health", 3), registration.StatusOutOfService))
	storedOn(t, server, "health", "node0", "node0", "node0", "node0")
}

func names(t *testing.T, server *testserver.Server) {
	client := open(t, server.URL())
	named := func(instance registration.Instance, service string) registration.Instance {
		instance.Service = service
		return instance
	}

	// One pool with the Java instances of the same name, under both spellings.
	ours, java, verbatim := instanceOf("order_service", 1), instanceOf("order_service", 2), instanceOf("order_service", 3)
	w := watch(t, client, "order_service")
	w.sees()
	started(t, server.URL(), ours)
	put(t, server, "agent/service/register", `{"ID":"order_service-2","Name":"order-service","Address":"127.0.1.2","Port":8080}`)
	started(t, with(server.URL(), "exact_name=true"), verbatim)
	w.sees(ours, java, verbatim)
	lists(t, client, "order-service", named(ours, "order-service"), named(java, "order-service"))
	storedOn(t, server, "order_service", "node0")

	// Java can call a dotted name, so it stays. Another Go service is not mistaken for it.
	dotted, dashed := instanceOf("user.rpc", 1), instanceOf("user-rpc", 2)
	started(t, server.URL(), dotted)
	started(t, server.URL(), dashed)
	storedOn(t, server, "user.rpc", "node0")
	lists(t, client, "user-rpc", dashed)
	lists(t, client, "user.rpc", dotted)

	put(t, server, "agent/service/register", `{"ID":"My_app..v2-1","Name":"My-app-v2","Address":"127.0.1.1","Port":8080}`)
	lists(t, client, "My_app..v2", instanceOf("My_app..v2", 1))
	lists(t, client, "my-app-v2", named(instanceOf("My_app..v2", 1), "my-app-v2"))
}

func keysAndWeights(t *testing.T, server *testserver.Server) {
	client := open(t, server.URL())
	instance := instanceOf("keys", 1)
	instance.Metadata = map[string]string{"app.version": "1", "app_2eversion": "2", "a._2e": "3", "consul-x": "4", "区 域": "5"}
	for _, weight := range []float64{0, 0.001, 2.5, 1, 70_000} {
		instance.Weight = registration.WeightOf(weight)
		must(t, client.Register(bounded(t), instance))
		lists(t, client, "keys", instance)
	}
}

func limits(t *testing.T, server *testserver.Server) {
	client := open(t, server.URL())
	most := instanceOf("limits", 1)
	most.Metadata = map[string]string{strings.Repeat("k", 128): strings.Repeat("v", 512)}
	for len(most.Metadata) < 61 {
		most.Metadata[fmt.Sprint("key", len(most.Metadata))] = ""
	}
	must(t, client.Register(bounded(t), most))

	for culprit, spoil := range map[string]func(*registration.Instance){
		"64 in all":             func(i *registration.Instance) { i.Metadata["more"] = "" },
		`"key1"`:                func(i *registration.Instance) { i.Metadata["key1"] = strings.Repeat("v", 513) },
		strings.Repeat(".", 40): func(i *registration.Instance) { i.Metadata = map[string]string{strings.Repeat(".", 40): ""} },
		`"a//b"`:                func(i *registration.Instance) { i.ID = "a//b" },
		`"consul"`:              func(i *registration.Instance) { i.Service = "consul" },
	} {
		instance := most.Clone()
		spoil(&instance)
		if err := client.Validate(instance); !errors.Is(err, registration.ErrInvalid) || !strings.Contains(err.Error(), culprit) {
			t.Errorf("got %v, want a refusal that names %s", err, culprit)
		}
	}

	odd := instanceOf("odd", 1)
	odd.ID = `a/b c?d#e%2f"é`
	must(t, client.Register(bounded(t), odd))
	lists(t, client, "odd", odd)
	must(t, client.Deregister(bounded(t), odd))
	lists(t, client, "odd")
}

func sharedID(t *testing.T, server *testserver.Server) {
	old, successor, stranger := instanceOf("shared", 1), instanceOf("shared", 1), instanceOf("stranger", 1)
	successor.Port, stranger.ID = 9090, old.ID
	writer := writerOf(t, server.URL())
	must(t, writer.Put(bounded(t), old))
	client := started(t, server.URL(), successor)
	if err := open(t, server.URL()).Register(bounded(t), stranger); !errors.Is(err, registration.ErrInvalid) {
		t.Errorf("taking another service's ID gave %v", err)
	}
	before := storedOn(t, server, "shared", "node0")[0].Service.CreateIndex
	must(t, writer.Remove(bounded(t), old))
	lists(t, client, "shared", successor)
	if storedOn(t, server, "shared", "node0")[0].Service.CreateIndex != before {
		t.Error("the old process deleted its successor's record")
	}
}

func httpCheck(t *testing.T, server *testserver.Server) {
	var sick atomic.Bool
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sick.Load() || r.URL.Path != "/healthz" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer app.Close()
	instance := instanceOf("probed", 1)
	instance.Host, instance.Port = "127.0.0.1", int(netip.MustParseAddrPort(app.Listener.Addr().String()).Port())

	// A process that died with a TTL check must not leave that behind.
	must(t, writerOf(t, with(server.URL(), "ttl=1s")).Put(bounded(t), instance))
	w := watch(t, started(t, with(server.URL(), "check.http=/healthz&check.interval=1s"), instance), "probed")
	sick.Store(true)
	w.sees(as(instance, registration.StatusDown))
	sick.Store(false)
	w.sees(instance)
	if checks := storedOn(t, server, "probed", "node0")[0].Checks; slices.ContainsFunc(checks, func(c *api.HealthCheck) bool { return c.Type == "ttl" }) {
		t.Errorf("the checks are %+v", checks)
	}
}

func datacenter(t *testing.T, server *testserver.Server) {
	instance := instanceOf("centred", 1)
	lists(t, started(t, with(server.URL(), "datacenter=dc1"), instance), "centred", instance)
	if got, err := open(t, with(server.URL(), "datacenter=dc9")).List(bounded(t), "centred"); err == nil || !strings.Contains(err.Error(), "datacenter") {
		t.Errorf("an unknown datacenter gave %v, %v", got, err)
	}
}
