package unittest

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/rollcalltest"
)

func TestInStock(t *testing.T) {
	inventory := http.NewServeMux()
	inventory.HandleFunc("GET /items/apple", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, 3) })
	peers := rollcalltest.NewClient(t, rollcalltest.Peer{Service: "inventory", Handler: inventory})

	if ok, err := InStock(t.Context(), peers, "apple"); !ok || err != nil {
		t.Errorf("got %t, %v; want true", ok, err)
	}
}

func TestInStockWhileInventoryIsDown(t *testing.T) {
	peers := rollcalltest.NewClient(t, rollcalltest.Peer{Service: "inventory"}) // With no handler, it refuses connections.

	if _, err := InStock(t.Context(), peers, "apple"); !errors.Is(err, loadbalancer.ErrNotSent) {
		t.Errorf("got %v; want ErrNotSent", err)
	}
}
