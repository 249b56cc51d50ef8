package nacos_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters/nacos"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// BenchmarkRegister times a new instance until Register returns, and until another client's watch has it.
func BenchmarkRegister(b *testing.B) {
	ctx, server := b.Context(), testserver.Nacos(b, testserver.Options{})
	open := func() *registry.Registry {
		client, err := registry.Open(ctx, registry.Config{URL: server.URL()}, registry.Options{Logger: slog.New(slog.DiscardHandler)}, nacos.Backend)
		must(b, err)
		return client
	}
	owner, caller := open(), open()
	defer owner.Close(ctx)
	defer caller.Close(ctx)
	updates, err := caller.Watch(ctx, "pay")
	must(b, err)

	var registering time.Duration
	count := 0
	for b.Loop() {
		count++
		began := time.Now()
		must(b, owner.Register(ctx, registration.Instance{Service: "pay", Host: "127.0.1.1", Port: count}))
		registering += time.Since(began)
		for snapshot := range updates {
			if snapshot.Len() == count {
				break
			}
		}
	}
	b.ReportMetric(registering.Seconds()*1000/float64(count), "ms/register")
}
