package nacos_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/adapters/nacos"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func TestBadOptions(t *testing.T) {
	for url, want := range map[string]string{
		"nacos://":                           "servers",
		"nacos://127.0.0.1:65000":            "grpc_port",
		"nacos://127.0.0.1?grpc_port=-1":     "grpc_port",
		"nacos://127.0.0.1?namespace=my%20n": "namespace",
		"nacos://127.0.0.1?group=a/b":        "group",
		"nacos://127.0.0.1?cluster=a_b":      "cluster",
		"nacos://127.0.0.1/a%20b":            "path",
		"nacos://nacos@127.0.0.1":            "password",
		"nacos://127.0.0.1?max_metadata=0":   "max_metadata",
		"nacos://127.0.0.1?namespaces=dev":   `"namespace"`,
	} {
		_, err := registry.Open(t.Context(), registry.Config{URL: url}, registry.Options{}, nacos.Backend)
		if !errors.Is(err, registry.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want an error about %s", url, err, want)
		}
	}
}

func TestValidate(t *testing.T) {
	s := newScene(t, target{})
	client := s.open("nacos://127.0.0.1?cluster=SH") // Never dialled.
	chinese := s.instance(1)
	chinese.Service = "订单"
	for want, instance := range map[string]registration.Instance{
		"订单":                    chinese,
		`"notes" has 1205`:      s.instance(1, "notes", strings.Repeat("😀", 600)),
		"publishInstanceWeight": s.instance(1, "publishInstanceWeight", "2"),
		"set only one":          s.instance(1, nacos.ClusterKey, "HZ"),
		`"a b"`:                 s.instance(1, nacos.ClusterKey, "a b"),
	} {
		if err := client.Validate(instance); !errors.Is(err, registration.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want ErrInvalid with %s", err, want)
		}
	}
	must(t, client.Validate(s.instance(1, "notes", strings.Repeat("世", 900))))
	must(t, s.open("nacos://127.0.0.1?max_metadata=4096").Validate(s.instance(1, "notes", strings.Repeat("x", 2000))))
}
