package redis_test

import (
	"context"
	"fmt"

	"github.com/rollcall/rollcall/adapters/redis"
	"github.com/rollcall/rollcall/registry"
)

// Nothing connects before the first call.
func Example() {
	ctx := context.Background()
	config := registry.Config{URL: "redis://:secret@127.0.0.1:26379/2?master_name=registry"}
	client, err := registry.Open(ctx, config, registry.Options{}, redis.Backend)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close(ctx)
	fmt.Println(client)
	// Output: redis://127.0.0.1:26379
}
