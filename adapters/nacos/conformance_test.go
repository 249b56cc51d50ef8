package nacos_test

import (
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rollcall/rollcall/adapters/nacos"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registry/registrytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, auth := range map[string]bool{"open": false, "login": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testserver.Nacos(t, testserver.Options{Auth: auth})
			harness := registrytest.Harness{
				Open:   registrytest.Opener(server.URL(), nacos.Backend),
				Wipe:   func(*testing.T) { server.Wipe() },
				Expiry: time.Second,
				// r-nacos lists no instance that is not up.
				Cannot: registrytest.Limits{ShowStatus: !testserver.UsesAlibabaNacos()},
			}
			if auth {
				harness.OpenRefused = registrytest.Opener(strings.Replace(server.URL(), server.Password, "wrong", 1), nacos.Backend)
			}
			registrytest.Run(t, harness)
		})
	}
}
