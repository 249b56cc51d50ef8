package consul_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/rollcall/rollcall/adapters/consul"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Opening a registry makes no call, and neither does checking a record against Consul's limits.
func Example() {
	ctx := context.Background()
	config := registry.Config{URL: "consul://127.0.0.1:8500?tags=blue&ttl=15s"}
	client, err := registry.Open(ctx, config, registry.Options{}, consul.Backend)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = client.Close(ctx) }()

	fmt.Println(client.Validate(registration.Instance{
		Service: "orders", Host: "10.0.0.7", Port: 8080,
		Metadata: map[string]string{"app.notes": strings.Repeat("x", 600)},
	}))
	// Output:
	// consul://127.0.0.1:8500: cannot register orders: invalid registration: the value of metadata key "app.notes" has 600 bytes, and Consul's limit is 512
}
