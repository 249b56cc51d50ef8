package gossip_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rollcall/rollcall/adapters/gossip"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func Example() {
	ctx := context.Background()
	config := registry.Config{URL: "gossip://127.0.0.1:7950-7959?cluster=example"}
	r, err := registry.Open(ctx, config, registry.Options{}, gossip.Backend)
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close(ctx)
	if err := r.Register(ctx, registration.Instance{Service: "inventory", Host: "127.0.0.1", Port: 8080}); err != nil {
		log.Print(err)
	}

	cluster, _ := gossip.ClusterOf(r)
	view, err := cluster.View(ctx)
	fmt.Println(view.Self.Instances[0].URI(), err)
	// Output: http://127.0.0.1:8080 <nil>
}
