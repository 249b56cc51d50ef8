package main

import (
	"net/http"
	"testing"

	"github.com/rollcall/rollcall/internal/drill"
	"github.com/rollcall/rollcall/internal/drill/program"
	"github.com/rollcall/rollcall/internal/testserver"
)

func TestServicesCallEachOther(t *testing.T) {
	orders, inventory := program.Build(t, "."), program.Build(t, "../inventory")
	for _, backend := range []string{"local", "nacos", "consul", "etcd"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			registry, addr := drill.StartRegistry(t, backend).URL, testserver.FreeAddr(t)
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
