package main

import (
	"net/http"
	"testing"

	"github.com/rollcall/rollcall/internal/drill/program"
	"github.com/rollcall/rollcall/internal/testserver"
)

func TestServicesCallEachOther(t *testing.T) {
	orders, inventory := program.Build(t, "."), program.Build(t, "../inventory")
	for name, start := range map[string]func(testing.TB) string{
		"local":  program.LocalRegistry,
		"nacos":  func(t testing.TB) string { return testserver.Nacos(t, testserver.Options{}).URL() },
		"consul": func(t testing.TB) string { return testserver.Consul(t, testserver.Options{}).URL() },
		"etcd":   func(t testing.TB) string { return testserver.Etcd(t, testserver.Options{}).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, addr := start(t), testserver.FreeAddr(t)
			orders.Start(t, registry, addr)
			inventory.Start(t, registry, "127.0.0.1:0")

			// Each order goes from orders to inventory, and from there back to orders.
			for _, want := range []string{"ordered, 1 left\n", "ordered, 0 left\n", "sold out\n"} {
				got, err := program.Call(t.Context(), http.DefaultClient, http.MethodPost, "http://"+addr+"/orders/apple")
				if err != nil || got != want {
					t.Fatalf("got %q, %v; want %q", got, err, want)
				}
			}
		})
	}
}
