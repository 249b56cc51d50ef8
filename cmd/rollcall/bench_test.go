package main

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// BenchmarkCommand times whole commands, from reading the config to closing the connection.
func BenchmarkCommand(b *testing.B) {
	for _, backend := range []struct {
		name  string
		start func(testing.TB, testserver.Options) *testserver.Server
	}{{"local", nil}, {"etcd", testserver.Etcd}, {"nacos", testserver.Nacos}, {"consul", testserver.Consul}} {
		for _, size := range []struct{ services, instances int }{{1, 3}, {1, 10_000}, {500, 500}} {
			if backend.start != nil && size.instances > 1000 {
				continue // Their renewals would take more of the machine than the command does.
			}
			b.Run(fmt.Sprintf("%s/%d_in_%d", backend.name, size.instances, size.services), func(b *testing.B) {
				url := localURL(b)
				if backend.start != nil {
					url = backend.start(b, testserver.Options{}).URL()
				}
				populate(b, url, size.services, size.instances)
				commands := [][]string{{"ls", "service-0"}, {"explain", "service-0", "-l", "version=1.1"}}
				if size.services > 1 {
					commands = [][]string{{"ls"}}
				}
				for _, args := range commands {
					b.Run(args[0], func(b *testing.B) {
						for b.Loop() {
							at(b, url).run(0, args...)
						}
					})
				}
			})
		}
	}
}

func populate(b *testing.B, url string, services, instances int) {
	client := owner(b, url)
	register := client.Register
	if client.Traits().SameMachine { // A local record needs no renewal.
		register = client.Driver().(registry.Writer).Put
	}
	var registering errgroup.Group
	registering.SetLimit(64)
	for i := range instances {
		registering.Go(func() error {
			return register(b.Context(), registration.Instance{
				ID: fmt.Sprint("instance-", i), Service: fmt.Sprint("service-", i%services), Host: "127.0.0.1", Port: 1 + i,
				Metadata: map[string]string{"version": fmt.Sprint("1.", i%3), "zone": "a"},
			})
		})
	}
	must(b, registering.Wait())
}
