package drill

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Fill writes records that last without being renewed, so that they put no load on the
// registry. What open returns must stay open until the test ends.
func (r Registry) Fill(t testing.TB, open func(t testing.TB, url string) *registry.Registry, instances []registration.Instance) {
	t.Helper()
	url := r.URL
	if r.Server != nil {
		switch r.Server.Scheme {
		case "consul":
			r.fillCatalog(t, instances)
			return
		case "etcd", "redis":
			url += "?ttl=1h"
		}
	}
	writer, _ := open(t, url).Driver().(registry.Writer)
	writing, ctx := errgroup.WithContext(t.Context())
	writing.SetLimit(16)
	for _, instance := range instances {
		writing.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, patience) // A driver waits for its server without end.
			defer cancel()
			return writer.Put(ctx, instance)
		})
	}
	must(t, writing.Wait())
}

// fillCatalog makes a node of each host, as one agent is not meant to hold a whole fleet.
func (r Registry) fillCatalog(t testing.TB, instances []registration.Instance) {
	type object = map[string]any
	var operations []object
	nodes := map[string]bool{}
	for _, i := range instances {
		if !nodes[i.Host] {
			nodes[i.Host] = true
			operations = append(operations, object{"Node": object{"Verb": "set", "Node": object{"Node": i.Host, "Address": i.Host}}})
		}
		service := object{"ID": i.ID, "Service": i.Service, "Port": i.Port, "Meta": i.Metadata}
		operations = append(operations, object{"Service": object{"Verb": "set", "Node": i.Host, "Service": service}})
	}
	for batch := range slices.Chunk(operations, 60) {
		text, err := json.Marshal(batch)
		must(t, err)
		_, err = r.Server.Request(t.Context(), http.MethodPut, "/v1/txn", string(text))
		must(t, err)
	}
}
