package routing

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/registration"
)

// Places in nepxionSteering.
const (
	ndVersion = iota
	ndVersionPrefer
	ndVersionFailover
	ndVersionWeight
	ndRegion
	ndRegionTransfer
	ndRegionFailover
	ndRegionWeight
	ndEnv
	ndEnvFailover
	ndZoneFailover
	ndAddress
	ndAddressFailover
	ndAddressBlacklist
	ndIDBlacklist
)

var nepxionSteering = [...]headerName{
	ndVersion:          headerNameOf("n-d-version"),
	ndVersionPrefer:    headerNameOf("n-d-version-prefer"),
	ndVersionFailover:  headerNameOf("n-d-version-failover"),
	ndVersionWeight:    headerNameOf("n-d-version-weight"),
	ndRegion:           headerNameOf("n-d-region"),
	ndRegionTransfer:   headerNameOf("n-d-region-transfer"),
	ndRegionFailover:   headerNameOf("n-d-region-failover"),
	ndRegionWeight:     headerNameOf("n-d-region-weight"),
	ndEnv:              headerNameOf("n-d-env"),
	ndEnvFailover:      headerNameOf("n-d-env-failover"),
	ndZoneFailover:     headerNameOf("n-d-zone-failover"),
	ndAddress:          headerNameOf("n-d-address"),
	ndAddressFailover:  headerNameOf("n-d-address-failover"),
	ndAddressBlacklist: headerNameOf("n-d-address-blacklist"),
	ndIDBlacklist:      headerNameOf("n-d-id-blacklist"),
}

// Nepxion's metadata keys.
const (
	keyGroup   = "group"
	keyVersion = "version"
	keyRegion  = "region"
	keyEnv     = "env"
	keyZone    = "zone"
	keyActive  = "active"
	keyAppName = "spring_application_name"
	keyAppUUID = "spring_application_uuid"
	keyAppType = "spring_application_type"
)

const (
	nepxionUnset   = "default" // what a missing or empty value reads as
	identityPrefix = "n-d-service-"
)

func hasNepxionPrefix(key string) bool {
	return len(key) > 4 && key[1] == '-' && strings.EqualFold(key[:4], "n-d-")
}

// nepxionSlotOf returns the header's place in nepxionSteering, or -1.
func nepxionSlotOf(key string) int {
	if !hasNepxionPrefix(key) {
		return -1
	}
	return slices.IndexFunc(nepxionSteering[:], func(name headerName) bool { return name.is(key) })
}

func isNepxionIdentity(key string) bool {
	at := min(len(key), len(identityPrefix))
	return strings.EqualFold(key[:at], identityPrefix) && slices.ContainsFunc(
		[]string{keyGroup, "type", "id", "address", "app-id", keyVersion, keyRegion, keyEnv, keyZone},
		func(name string) bool { return strings.EqualFold(key[at:], name) })
}

func nepxionValue(instance *registration.Instance, key string) string {
	return cmp.Or(instance.Metadata[key], nepxionUnset)
}

func (s *settings) nepxionType() string {
	if s.strip {
		return cmp.Or(s.self.Metadata[keyAppType], "gateway")
	}
	return cmp.Or(s.self.Metadata[keyAppType], "service")
}

// nepxionIdentity returns the headers by which a Java callee checks who calls.
func (s *settings) nepxionIdentity() []field {
	var identity []field
	add := func(name, value string) {
		if value != "" && fitsHeader(value) {
			identity = append(identity, field{headerNameOf(identityPrefix + name), value})
		}
	}
	add(keyGroup, nepxionValue(&s.self, keyGroup))
	add("type", s.nepxionType())
	add("id", strings.ToLower(s.self.Service))
	for _, key := range []string{keyVersion, keyRegion, keyEnv, keyZone} {
		add(key, s.self.Metadata[key])
	}
	return identity
}

// nepxionUUID starts with the time, as callers sort by it to find the oldest version.
func nepxionUUID(start time.Time) string {
	return fmt.Sprintf("%s-%03d-%04d-%03d-%03d",
		start.Format("20060102-150405"), start.Nanosecond()/1e6, rand.IntN(10_000), rand.IntN(1000), rand.IntN(1000))
}
