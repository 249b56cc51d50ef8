package doctor

import (
	"context"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// altering is a registry that takes the version for a number.
type altering struct {
	registry.Driver
	registry.Writer
	written registration.Instance
}

func (a *altering) Put(ctx context.Context, instance registration.Instance) error {
	a.written, instance = instance, instance.Clone()
	instance.Metadata["version"] = "1.1"
	return a.Writer.Put(ctx, instance)
}

func TestReadBackFindsAnAlteredRecordAndCannotBeCalled(t *testing.T) {
	store := memory.NewStore().Driver()
	driver := &altering{Driver: store, Writer: store.(registry.Writer)}
	member := registry.New(driver, registry.Options{})
	defer member.Close(t.Context())
	var findings []Finding
	visit := Visit{Fleet: fleet.Fleet{Timeout: time.Minute}, Report: func(f Finding) { findings = append(findings, f) }}
	visit.checkReadBack(t.Context(), member, registration.Instance{
		ID: "orders-1", Service: "orders", Host: "orders.example", Port: 80, Metadata: map[string]string{"version": "1.10", "public_host": "orders.example"},
	})
	if len(findings) != 1 || findings[0].Level != Fail || !strings.Contains(findings[0].Message, `version was "1.10" and reads back as "1.1"`) {
		t.Errorf("found %+v", findings)
	}
	probe := driver.written
	host, _ := netip.ParseAddr(probe.Public().Host)
	if probe.Service == "orders" || probe.ID == "orders-1" || probe.Status == registration.StatusUp || !host.IsLoopback() {
		t.Errorf("callers could use %+v", probe)
	}
	if left, err := member.Services(t.Context()); err != nil || len(left) > 0 {
		t.Errorf("left %v behind: %v", left, err)
	}
}
