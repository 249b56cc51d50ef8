package loadbalancer_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/loadbalancer"
)

func TestHTTPLeavesOutInstancesThatServeOnlyGRPC(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startFleet(t, loadbalancer.Settings{}, 2)
		only := f.members[0].WithFlatMetadata(map[string]string{"gRPC_port": "80", "rollcall_port_grpc-only": "80"})
		both := f.members[1].WithFlatMetadata(map[string]string{"gRPC_port": "80"})
		f.set(service, only, both)
		if result := f.drive(traffic{"POST", 10, time.Second, 0}, func() {}); result.lost > 0 || f.members[0].calls.Load() > 0 {
			t.Errorf("%d lost, and %d went to the gRPC server", result.lost, f.members[0].calls.Load())
		}
		wantCounts(t, f.count(10, nil), map[string]int{only.ID: 5, both.ID: 5}, 0)

		f.set(service, only)
		synctest.Wait()
		_, err := get(f.client, "http://inventory/")
		if !errors.Is(err, loadbalancer.ErrNoInstances) || !strings.Contains(err.Error(), "only gRPC (call rollcall:///inventory)") {
			t.Errorf("error = %v", err)
		}
	})
}
