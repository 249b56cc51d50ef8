package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/drill"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// BenchmarkCommand times whole commands, from reading the config to closing the connection.
// With one service, ls lists its instances, and with many, the services.
func BenchmarkCommand(b *testing.B) {
	for _, backend := range []string{"local", "etcd", "nacos", "consul"} {
		for _, size := range []struct{ services, instances int }{{1, 3}, {1, 10_000}, {500, 500}, {500, 10_000}} {
			if backend == "nacos" && size.instances/size.services > 100 {
				continue // Each instance of a service takes a connection of its own.
			}
			b.Run(fmt.Sprintf("%s/%d_in_%d", backend, size.instances, size.services), func(b *testing.B) {
				url := filled(b, backend, size.services, size.instances)
				ls := []string{"ls"}
				if size.services == 1 {
					ls = append(ls, "service-0")
				}
				for _, args := range [][]string{ls, {"explain", "service-0", "-l", "version=1.0"}} {
					b.Run(args[0], func(b *testing.B) {
						for b.Loop() {
							at(b, url).run(0, args...)
						}
					})
				}
				b.Run("ui", func(b *testing.B) {
					for b.Loop() {
						page := at(b, url).start("ui")
						awaitView(page, size.instances)
						page.stop()
					}
				})
			})
		}
	}
}

// filled starts a registry, and returns its URL once it lists all the instances.
func filled(b *testing.B, backend string, services, count int) string {
	instances := make([]registration.Instance, count)
	for i := range instances {
		instances[i] = registration.Instance{
			ID: fmt.Sprint("instance-", i), Service: fmt.Sprint("service-", i%services), Host: fmt.Sprint("127.1.0.", 1+i/100), Port: 8000 + i%100,
			Metadata: map[string]string{"version": fmt.Sprint("1.", i%3), "zone": "a"},
		}
	}
	r := drill.StartRegistry(b, backend)
	r.Fill(b, func(t testing.TB, url string) *registry.Registry { return owner(t, url) }, instances)
	eventually(b, "every instance listed", func() bool {
		up := 0
		for _, service := range decoded[[]serviceSummary](at(b, r.URL).run(0, "ls", "--json")) {
			up += service.Up
		}
		return up == count
	})
	return r.URL
}

// awaitView asks as the page does, until it is told of that many instances.
func awaitView(page *running, count int) {
	page.awaits("http://127.0.0.1:")
	eventually(page, "every instance on the page", func() bool {
		res, err := http.Get(strings.TrimSpace(page.String()) + "view")
		must(page, err)
		defer res.Body.Close()
		var view struct{ Matching int }
		must(page, json.NewDecoder(res.Body).Decode(&view))
		return view.Matching == count
	})
}
