package local_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rollcall/rollcall/adapters/local"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/record"
	"github.com/rollcall/rollcall/registry/registrytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func urlOf(dir string) string { return "local://?path=" + dir }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *registry.Registry {
	t.Helper()
	client, err := registry.Open(t.Context(), registry.Config{URL: urlOf(dir)}, registry.Options{}, local.Backend)
	must(t, err)
	t.Cleanup(func() { must(t, client.Close(context.Background())) })
	return client
}

func files(t *testing.T, dir, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "rollcall-*", pattern))
	must(t, err)
	return paths
}

func pay(port int) registration.Instance {
	return registration.Instance{Service: "pay", Host: "127.0.0.1", Port: port}
}

// follow returns a function that waits for a fresh list of pay with exactly the given ports.
func follow(t testing.TB, client *registry.Registry) func(ports ...int) {
	updates, err := client.Watch(t.Context(), "pay")
	must(t, err)
	return func(ports ...int) {
		t.Helper()
		var got []int
		for timeout := time.After(time.Minute); ; {
			select {
			case snapshot := <-updates:
				got = got[:0]
				for _, instance := range snapshot.Shared() {
					got = append(got, instance.Port)
				}
				if slices.Sort(got); snapshot.StaleSince.IsZero() && slices.Equal(got, ports) {
					return
				}
			case <-timeout:
				t.Fatalf("the ports are %v, want %v", got, ports)
			}
		}
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	registrytest.Run(t, registrytest.Harness{
		Open: registrytest.Opener(urlOf(dir), local.Backend),
		Delete: func(t *testing.T, instance registration.Instance) {
			for _, path := range files(t, dir, "*.json") {
				data, _ := os.ReadFile(path)
				if stored, _ := record.Decode(data); stored.ID == instance.ID {
					must(t, os.Remove(path))
					return
				}
			}
			t.Fatal("found no record to delete")
		},
		Wipe: func(*testing.T) {
			for os.RemoveAll(dir) != nil {
				continue // An owner was quicker with its repair.
			}
		},
	})
}

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)

	// Plain local:// is shared by all of the user's processes.
	client, err := registry.Open(ctx, registry.Config{URL: "local://?path=" + dir}, registry.Options{}, local.Backend)
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close(ctx)

	if err := client.Register(ctx, registration.Instance{Service: "inventory", Host: "127.0.0.1", Port: 8080}); err != nil {
		log.Print(err)
	}
	instances, err := client.Instances(ctx, "inventory")
	fmt.Println(instances[0].URI(), err)
	// Output: http://127.0.0.1:8080 <nil>
}
