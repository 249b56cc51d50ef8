package fleet

import (
	"context"
	"testing"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters"
	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/registry"
)

// Caller returns a node with default settings that only discovers.
func Caller(t testing.TB, url string) *rollcall.Node {
	node, err := rollcall.New(t.Context(), rollcall.Config{Registry: registry.Config{URL: url}}, rollcall.Options{Backends: adapters.All(), Logger: Quiet})
	measure.Must(t, err)
	t.Cleanup(func() { measure.Must(t, node.Close(context.Background())) })
	return node
}

// Open returns a client of a registry.
func Open(t testing.TB, url string) *registry.Registry {
	opened, err := registry.Open(t.Context(), registry.Config{URL: url}, registry.Options{Logger: Quiet}, adapters.All()...)
	measure.Must(t, err)
	t.Cleanup(func() { measure.Must(t, opened.Close(context.Background())) })
	return opened
}
