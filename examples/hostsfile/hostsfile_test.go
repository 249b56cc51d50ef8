package hostsfile_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rollcall/rollcall/examples/hostsfile"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/registrytest"
)

func TestConformance(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hosts")
	var mu sync.Mutex // The suite's cases run in parallel.
	lines := map[string]string{}
	seed := func(t *testing.T, service string, instances []registration.Instance) {
		mu.Lock()
		defer mu.Unlock()
		lines[service] = ""
		for _, instance := range instances {
			lines[service] += instance.Host + " " + service + "\n"
		}
		content := strings.Join(slices.Collect(maps.Values(lines)), "")
		if err := errors.Join(os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path)); err != nil {
			t.Fatal(err)
		}
	}
	seed(t, "none", nil)

	registrytest.Run(t, registrytest.Harness{
		Open: registrytest.Opener("hostsfile://?interval=20ms&path="+path, hostsfile.Backend),
		Seed: seed,
	})
}

func Example() {
	ctx := context.Background()
	client, err := registry.Open(ctx, registry.Config{URL: "hostsfile://?path=testdata/hosts&port=8080"}, registry.Options{}, hostsfile.Backend)
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close(ctx)

	for _, service := range []string{"inventory", "orders"} {
		instances, _ := client.Instances(ctx, service)
		for _, instance := range instances {
			fmt.Println(service, instance.URI())
		}
	}
	// Output:
	// inventory http://10.0.0.1:8080
	// inventory http://10.0.0.2:8080
	// orders http://10.0.0.1:8080
}
