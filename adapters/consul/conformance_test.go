package consul_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters/consul"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry/registrytest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, auth := range map[string]bool{"Open": false, "ACLs": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testserver.Consul(t, testserver.Options{Auth: auth})
			harness := registrytest.Harness{
				Open:   registrytest.Opener(with(server.URL(), "ttl=6s"), consul.Backend),
				Expiry: 6 * time.Second,
				Wipe:   func(*testing.T) { server.Wipe() },
				Delete: func(t *testing.T, instance registration.Instance) {
					put(t, server, "agent/service/deregister/"+instance.ID, "")
				},
			}
			if auth {
				harness.OpenRefused = registrytest.Opener("consul://"+server.Addr+"?token=wrong", consul.Backend)
			}
			registrytest.Run(t, harness)
		})
	}
}
