// Package record is Rollcall's own format for backends that store bytes under
// keys, such as etcd and Redis: an instance's record, and beside it an operator's
// override, which the instance's owner never touches.
//
// Both are JSON. A reader ignores fields that it does not know, so fields can be
// added. The number in "v" changes only when an older reader would go wrong.
//
// A [Table] joins the two for a driver.
package record

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/rollcall/rollcall/registration"
)

const version = 1

// MaxBytes is the size above which a record is not read. No valid instance comes near it.
const MaxBytes = 1 << 20

// DefaultTTL is how long a record outlives an owner that died, unless configured.
const DefaultTTL = 10 * time.Second

// ValidateTTL checks the option ttl.
func ValidateTTL(ttl time.Duration) error {
	if ttl < 2*time.Second || ttl > 24*time.Hour {
		return fmt.Errorf("ttl: %v is not from 2s to 24h", ttl)
	}
	return nil
}

type versioned struct {
	Version int `json:"v"`
	registration.Instance
}

// Encode returns the instance's record. It fails only for an instance that is not valid.
func Encode(instance registration.Instance) ([]byte, error) {
	return json.Marshal(versioned{version, instance})
}

// Decode reads a record. One without "v", as a person may write it, is of version 1.
func Decode(data []byte) (registration.Instance, error) {
	var decoded versioned
	if err := unmarshal(data, &decoded); err != nil {
		return registration.Instance{}, err
	}
	if decoded.Version > version {
		return registration.Instance{}, fmt.Errorf("the record is of version %d, and this release reads up to %d", decoded.Version, version)
	}
	return decoded.Instance, decoded.ValidateAddress()
}

// Override is what an operator has set for an instance, such as {"status":"OUT_OF_SERVICE"}
// or {"weight":0.5}.
type Override struct {
	// Status replaces the owner's, unless it is up: an owner can always say that it is down.
	Status registration.Status `json:"status,omitzero"`
	// Weight, if set, replaces the owner's.
	Weight *registration.Weight `json:"weight,omitempty"`
}

// DecodeOverride reads an override.
func DecodeOverride(data []byte) (Override, error) {
	var override Override
	if err := unmarshal(data, &override); err != nil {
		return Override{}, err
	}
	return override, nil
}

// Apply returns the instance as callers should see it.
func (o Override) Apply(instance registration.Instance) registration.Instance {
	if o.Status != registration.StatusUp {
		instance.Status = o.Status
	}
	if o.Weight != nil {
		instance.Weight = *o.Weight
	}
	return instance
}

// SetOutOfService returns what to store in place of an override, which may be
// missing, when an operator sets or lifts that mark. Nil means delete it.
func SetOutOfService(stored []byte, out bool) ([]byte, error) {
	override, _ := DecodeOverride(stored) // What cannot be read has no effect, so nothing is lost.
	override.Status = registration.StatusUp
	if out {
		override.Status = registration.StatusOutOfService
	}
	if override == (Override{}) {
		return nil, nil
	}
	return json.Marshal(override)
}

func unmarshal[T versioned | Override](data []byte, into *T) error {
	if len(data) > MaxBytes {
		return fmt.Errorf("the record has %d bytes, and the limit is %d", len(data), MaxBytes)
	}
	return json.Unmarshal(data, into)
}
