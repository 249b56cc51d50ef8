package etcd_test

import (
	"context"
	"fmt"

	"github.com/rollcall/rollcall/adapters/etcd"
	"github.com/rollcall/rollcall/registry"
)

// Nothing connects before the first call.
func Example() {
	ctx := context.Background()
	config := registry.Config{URL: "etcd://127.0.0.1:2379,127.0.0.1:22379/prod?formats=kratos"}
	client, err := registry.Open(ctx, config, registry.Options{}, etcd.Backend)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close(ctx)
	fmt.Println(client)
	// Output: etcd://127.0.0.1:2379,127.0.0.1:22379
}
