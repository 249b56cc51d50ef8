package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/rollcall/rollcall/adapters/local"
	"github.com/rollcall/rollcall/internal/drill/program"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func TestGateway(t *testing.T) {
	url, addr := program.LocalRegistry(t), testserver.FreeAddr(t)
	reg, err := registry.Open(t.Context(), registry.Config{URL: url}, registry.Options{Logger: slog.New(slog.DiscardHandler)}, local.Backend)
	if err != nil {
		t.Fatal(err)
	}
	defer reg.Close(context.Background())
	for _, peer := range []struct{ service, lane string }{{"inventory", "stable"}, {"inventory", "gray"}, {"orders", "stable"}, {"secrets", "stable"}} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "%s %s %s lane=%s", peer.lane, peer.service, r.URL.Path, r.Header.Get("X-Lane"))
		}))
		defer server.Close()
		at := netip.MustParseAddrPort(server.Listener.Addr().String())
		instance := registration.Instance{Service: peer.service, Host: at.Addr().String(), Port: int(at.Port()), Metadata: map[string]string{"lane": peer.lane}}
		if err := reg.Register(t.Context(), instance); err != nil {
			t.Fatal(err)
		}
	}
	program.Build(t, ".").Start(t, url, addr)

	for _, test := range []struct {
		path   string
		header http.Header
		want   string
	}{
		{"/orders/apple", nil, "stable orders /orders/apple lane="},
		{"/items/apple", http.Header{"X-Lane": {"gray"}}, "stable inventory /items/apple lane="},
		{"/items/apple", http.Header{"Cookie": {"beta=yes"}}, "gray inventory /items/apple lane=gray"},
		{"/secrets/", nil, "404 page not found\n"},
	} {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+addr+test.path, nil)
		req.Header = test.header
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(res.Body)
		_ = res.Body.Close()
		if err != nil || string(got) != test.want {
			t.Errorf("%s with %v: got %q, %v; want %q", test.path, test.header, got, err, test.want)
		}
	}
}
