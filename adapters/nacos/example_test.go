package nacos_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rollcall/rollcall/adapters/nacos"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// A service passes nacos.Backend to rollcall.Module. Without fx, open the registry
// yourself. Nothing is dialled until it is used.
func Example() {
	ctx := context.Background()
	config := registry.Config{URL: "nacos://nacos:secret@127.0.0.1:8848?namespace=dev&group=WAREHOUSE"}
	client, err := registry.Open(ctx, config, registry.Options{}, nacos.Backend)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close(ctx)

	fmt.Println(client.Validate(registration.Instance{Service: "库存", Host: "127.0.0.1", Port: 8080}))
	// Output:
	// nacos://127.0.0.1:8848: cannot register 库存: invalid registration: service name "库存" has Chinese characters, which Nacos refuses
}
