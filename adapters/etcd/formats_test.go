package etcd_test

import (
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rollcall/rollcall/internal/drivertest"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// The libraries themselves are run against these formats in bench/interop.

func TestReadsSeveralFormatsAtOnce(t *testing.T) {
	server := testserver.Etcd(t, testserver.Options{})
	client := admin(t, server)
	for key, value := range map[string]string{
		"pay/1": "127.0.0.1:8001",
		"pay/2": "127.0.0.1:8001", // after a new lease
		"pay/3": `{"Op":0,"Addr":"127.0.0.1:8002","Metadata":{"version":1.10,"zone":"a","weight":3}}`,
		"pay/4": `{"Op":0,"Addr":"127.0.0.1:8003","Metadata":[7]}`,
		"pay/5": "127.0.0.1:9004", // the Kratos instance's gRPC port
		"/microservices/pay/k": `{"id":"k","name":"pay","version":"v2","metadata":{"weight":"50"},` +
			`"endpoints":["grpc://127.0.0.1:9004?isSecure=true","http://127.0.0.1:8004?isSecure=true"]}`,

		"pay/6":                  "no address",
		"pay/7":                  `{"Addr":"0.0.0.0:80"}`,
		"payroll/1":              "127.0.0.1:1",
		"/microservices/pay/bad": "{",
		"/microservices/pay/x":   `{"id":"x","name":"other","endpoints":["http://127.0.0.1:2"]}`,
		"/microservices/pay/y":   `{"id":"y","name":"pay","endpoints":["tcp://127.0.0.1:3"]}`,
	} {
		put(t, client, key, value)
	}
	zero, endpoint, plain, kratos := drivertest.Instance(1), drivertest.Instance(2), drivertest.Instance(3), drivertest.Instance(4)
	endpoint.Metadata, endpoint.Weight = map[string]string{"version": "1.10", "zone": "a"}, registration.WeightOf(3)
	kratos.ID, kratos.Secure, kratos.Weight = "k", true, registration.WeightOf(0.5)
	kratos.Metadata, kratos.Ports = map[string]string{"version": "v2"}, map[string]int{registration.PortGRPC: 9004}

	caller := open(t, server.URL()+"?read_formats=kratos,go-zero,endpoints")
	w := drivertest.Watch(t, caller, "pay", zero, endpoint, plain, kratos)
	if names, err := caller.Services(t.Context()); err != nil || !slices.Equal(names, []string{"pay"}) {
		t.Errorf("the services are %q, %v", names, err)
	}

	remove(t, client, "pay/1")
	remove(t, client, "pay/4")
	drivertest.Must(t, caller.SetOutOfService(t.Context(), kratos, true))
	kratos.Status = registration.StatusOutOfService
	w.Sees(zero, endpoint, kratos)

	// A process that has moved to Rollcall replaces what its predecessor left behind.
	zero.ID, zero.Metadata = "moved", map[string]string{"version": "3"}
	open(t, server.URL(), zero)
	w.Sees(zero, endpoint, kratos)
	remove(t, client, "pay/", clientv3.WithPrefix())
	remove(t, client, "/microservices/", clientv3.WithPrefix())
	w.Sees(zero)
}

func TestCopiesFollowTheInstance(t *testing.T) {
	server, gray := testserver.Etcd(t, testserver.Options{}), drivertest.Instance(1)
	gray.Metadata, gray.Ports = map[string]string{"lane": "gray"}, map[string]int{registration.PortGRPC: 9001}
	client, url := admin(t, server), server.URL()+"?formats=go-zero"
	lists := func(want string) {
		t.Helper()
		drivertest.Eventually(t, "go-zero's list be "+want, func() bool {
			response, err := client.Get(t.Context(), "pay/", clientv3.WithPrefix())
			drivertest.Must(t, err)
			var values []string
			for _, kv := range response.Kvs {
				values = append(values, string(kv.Value))
			}
			return strings.Join(values, " ") == want
		})
	}
	w := drivertest.Watch(t, open(t, url), "pay")
	owner := open(t, url, gray)
	lists("127.0.0.1:9001")
	w.Sees(gray)

	remove(t, client, "pay/", clientv3.WithPrefix())
	lists("127.0.0.1:9001")

	gray.Ports = map[string]int{registration.PortGRPC: 9002}
	drivertest.Must(t, owner.Register(t.Context(), gray))
	lists("127.0.0.1:9002")

	put(t, client, "/rollcall/pay/overrides/"+gray.ID, `{"weight":0}`)
	lists("")
	remove(t, client, "/rollcall/pay/overrides/"+gray.ID)
	lists("127.0.0.1:9002")

	// A copy has no metadata, so even alone it must not stand for the instance.
	if listed, err := open(t, server.URL()+"/elsewhere?formats=go-zero").List(t.Context(), "pay"); err != nil || len(listed) != 0 {
		t.Errorf("a copy was read as %+v, %v", listed, err)
	}
	drivertest.Must(t, owner.Deregister(t.Context(), gray))
	lists("")
	w.Until("the removal", func(s registry.Snapshot) bool { return s.Len() == 0 })
}
