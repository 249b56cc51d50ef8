package memory_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"go.uber.org/goleak"

	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/registrytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	registrytest.Run(t, registrytest.Harness{Open: registrytest.Opener("memory://", memory.NewStore().Backend())})
}

func TestBackendSharesNothing(t *testing.T) {
	open := registrytest.Opener("memory://", memory.Backend)
	first, second := open(t), open(t)
	defer first.Close(t.Context())
	defer second.Close(t.Context())
	if err := first.Register(t.Context(), registration.Instance{Service: "pay", Host: "127.0.0.1", Port: 1}); err != nil {
		t.Fatal(err)
	}
	if names, err := second.Services(t.Context()); err != nil || len(names) != 0 {
		t.Errorf("the second client sees %q, %v", names, err)
	}
}

func ExampleStore() {
	ctx, store := context.Background(), memory.NewStore()
	provider, caller := registry.New(store.Driver(), registry.Options{}), registry.New(store.Driver(), registry.Options{})
	defer provider.Close(ctx)
	defer caller.Close(ctx)

	if err := provider.Register(ctx, registration.Instance{Service: "inventory", Host: "127.0.0.1", Port: 8080}); err != nil {
		log.Print(err)
	}
	instances, err := caller.Instances(ctx, "inventory")
	fmt.Println(instances[0].URI(), err)
	// Output: http://127.0.0.1:8080 <nil>
}
