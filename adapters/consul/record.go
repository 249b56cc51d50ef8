package consul

import (
	"fmt"
	"math"
	"path"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/rollcall/rollcall/registration"
)

// Meta keys of every record that Rollcall writes.
const (
	keyService = "rollcall_service" // the name as its owner spells it
	keyWritten = "rollcall_written" // tells the newest of an instance's records on several agents
)

// writtenLayout sorts as text.
const writtenLayout = "2006-01-02T15:04:05.000000Z"

// Consul's limits.
const (
	maxMetaPairs      = 64
	maxMetaKeyBytes   = 128
	maxMetaValueBytes = 512
	maxNativeWeight   = 65535
)

// A check's ID is one of these and the instance's ID. The owner's status has checks
// of its own: apart from the operator's, so that neither lifts the other's, and apart
// from the sign of life, whose failure makes Consul delete the record.
const (
	ttlCheck          = "service:"
	httpCheck         = "rollcall-http:"
	downCheck         = "rollcall-down:"
	outOfServiceCheck = "rollcall-out-of-service:"
	maintenanceCheck  = api.ServiceMaintPrefix
)

// maintenanceName is the check name by which Spring knows OUT_OF_SERVICE.
const maintenanceName = "Service Maintenance Mode"

// Validate implements [registry.Validator].
func (d *driver) Validate(instance registration.Instance) error {
	if rooted := "/" + instance.ID; path.Clean(rooted) != rooted {
		return fmt.Errorf("%w: instance ID %q cannot be part of a URL's path, as Consul needs", registration.ErrInvalid, instance.ID)
	}
	if strings.EqualFold(instance.Service, serversService) {
		return fmt.Errorf("%w: service name %q is that of Consul's own servers", registration.ErrInvalid, instance.Service)
	}
	meta := metaOf(instance)
	if len(meta) > maxMetaPairs {
		return fmt.Errorf("%w: %d metadata keys and %d of Rollcall's own, and Consul takes %d in all",
			registration.ErrInvalid, len(instance.Metadata), len(meta)-len(instance.Metadata), maxMetaPairs)
	}
	for key, value := range meta {
		if len(key) > maxMetaKeyBytes {
			return fmt.Errorf("%w: metadata key %q takes %d bytes in Consul, and the limit is %d",
				registration.ErrInvalid, unescapeKey(key), len(key), maxMetaKeyBytes)
		}
		if len(value) > maxMetaValueBytes {
			return fmt.Errorf("%w: the value of metadata key %q has %d bytes, and Consul's limit is %d",
				registration.ErrInvalid, unescapeKey(key), len(value), maxMetaValueBytes)
		}
	}
	return nil
}

func metaOf(instance registration.Instance) map[string]string {
	meta := map[string]string{keyService: instance.Service, keyWritten: time.Now().UTC().Format(writtenLayout)}
	for key, value := range instance.FlatMetadata() {
		meta[escapeKey(key)] = value
	}
	return meta
}

// nativeWeight returns the nearest that Consul's own field can hold.
func nativeWeight(weight registration.Weight) int {
	return int(min(max(math.Round(weight.Value()), 1), maxNativeWeight))
}

// recordOf returns the instance as its owner wants it stored. The first check is its sign of life.
func (o options) recordOf(instance registration.Instance) *api.AgentServiceRegistration {
	weight := nativeWeight(instance.Weight)
	record := &api.AgentServiceRegistration{
		ID: instance.ID, Name: o.storedName(instance.Service), Address: instance.Host, Port: instance.Port,
		Tags: o.Tags, Meta: metaOf(instance), Weights: &api.AgentWeights{Passing: weight, Warning: weight},
		Checks: api.AgentServiceChecks{o.lifeCheck(instance)},
	}
	const notes = "Set by the instance's own process, which alone can lift it."
	switch instance.Status {
	case registration.StatusDown:
		record.Checks = append(record.Checks, standingCheck(downCheck+instance.ID, "Service Down", notes))
	case registration.StatusOutOfService:
		record.Checks = append(record.Checks, standingCheck(outOfServiceCheck+instance.ID, maintenanceName, notes))
	}
	return record
}

func (o options) lifeCheck(instance registration.Instance) *api.AgentServiceCheck {
	check := &api.AgentServiceCheck{Status: api.HealthPassing, DeregisterCriticalServiceAfter: o.DeregisterAfter.String()}
	if o.Check.HTTP == "" {
		check.CheckID, check.TTL = ttlCheck+instance.ID, o.TTL.String()
		return check
	}
	check.CheckID, check.HTTP, check.TLSSkipVerify = httpCheck+instance.ID, o.Check.HTTP, o.Check.TLSSkipVerify
	check.Interval, check.Timeout = o.Check.Interval.String(), o.Check.Timeout.String()
	if strings.HasPrefix(check.HTTP, "/") {
		check.HTTP = instance.URI().String() + check.HTTP
	}
	return check
}

// standingCheck fails until it is removed.
func standingCheck(id, name, notes string) *api.AgentServiceCheck {
	const tenYears = "87600h"
	return &api.AgentServiceCheck{CheckID: id, Name: name, Notes: notes, Status: api.HealthCritical, TTL: tenYears}
}
