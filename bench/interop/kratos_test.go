package interop

import (
	"encoding/json"
	"reflect"
	"testing"

	kratos "github.com/go-kratos/kratos/v2/registry"
	"github.com/go-kratos/kratos/v2/selector"
	"github.com/go-kratos/kratos/v2/selector/node/direct"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rollcall/rollcall/internal/drivertest"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
)

// These tests use Kratos's own types, stored as its etcd module stores them, but not that module.

func TestKratosReadsRollcall(t *testing.T) {
	server, plain, heavy := testserver.Etcd(t, testserver.Options{}), drivertest.Instance(1), drivertest.Instance(2)
	heavy.Secure, heavy.Weight = true, registration.WeightOf(2.5)
	heavy.Metadata, heavy.Ports = map[string]string{"version": "v2"}, map[string]int{registration.PortGRPC: 9002}
	owner, client := open(t, server.URL()+"?formats=kratos,go-zero", plain, heavy), etcdClient(t, server)
	read := func() (instances []*kratos.ServiceInstance) {
		response, err := client.Get(t.Context(), "/microservices/pay", clientv3.WithPrefix())
		drivertest.Must(t, err)
		for _, kv := range response.Kvs {
			instance := new(kratos.ServiceInstance)
			drivertest.Must(t, json.Unmarshal(kv.Value, instance))
			instances = append(instances, instance)
		}
		return instances
	}
	want := []*kratos.ServiceInstance{
		{ID: plain.ID, Name: "pay", Metadata: map[string]string{}, Endpoints: []string{"http://127.0.0.1:8001", "grpc://127.0.0.1:8001"}},
		{
			ID: heavy.ID, Name: "pay", Version: "v2", Metadata: map[string]string{"version": "v2", "weight": "250"},
			Endpoints: []string{"https://127.0.0.1:8002", "grpcs://127.0.0.1:9002"},
		},
	}
	got := read()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("Kratos reads %+v, want %+v", got, want)
	}
	weigh := func(i *kratos.ServiceInstance) float64 {
		return new(direct.Builder).Build(selector.NewNode("http", "", i)).Weight()
	}
	if ratio := weigh(got[1]) / weigh(got[0]); ratio != 2.5 {
		t.Errorf("Kratos weighs the instances %v to 1, want 2.5", ratio)
	}
	drivertest.Must(t, owner.SetStatus(t.Context(), heavy, registration.StatusDown))
	if got := read(); !reflect.DeepEqual(got, want[:1]) {
		t.Errorf("with one instance down, Kratos reads %+v", got)
	}
}

func TestRollcallFindsKratos(t *testing.T) {
	server, both, onlyGRPC := testserver.Etcd(t, testserver.Options{}), drivertest.Instance(1), drivertest.Instance(2)
	both.ID, both.Metadata, both.Ports = "a", map[string]string{"version": "v1", "zone": "z"}, map[string]int{registration.PortGRPC: 9001}
	onlyGRPC.ID, onlyGRPC.Secure, onlyGRPC.Ports = "b", true, map[string]int{registration.PortGRPC: 8002}
	client := etcdClient(t, server)
	w := drivertest.Watch(t, open(t, server.URL()+"?read_formats=kratos&kratos_prefix=/shop"), "pay")
	for _, instance := range []kratos.ServiceInstance{
		{ID: "a", Name: "pay", Version: "v1", Metadata: map[string]string{"zone": "z"}, Endpoints: []string{"grpc://127.0.0.1:9001", "http://127.0.0.1:8001"}},
		{ID: "b", Name: "pay", Endpoints: []string{"grpcs://127.0.0.1:8002"}},
	} {
		value, err := json.Marshal(instance)
		drivertest.Must(t, err)
		_, err = client.Put(t.Context(), "/shop/pay/"+instance.ID, string(value))
		drivertest.Must(t, err)
	}
	w.Sees(both, onlyGRPC)
	_, err := client.Delete(t.Context(), "/shop/pay/a")
	drivertest.Must(t, err)
	w.Sees(onlyGRPC)
}
