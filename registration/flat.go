package registration

import (
	"maps"
	"math"
	"strconv"
	"strings"
)

// Metadata keys that stand for fields. The first three are Spring Cloud's and grpc-spring's.
const (
	keySecure      = "secure"
	keyWeight      = "weight"
	keyGRPCPort    = "gRPC_port"
	reservedPrefix = "rollcall_"
	keyExactWeight = reservedPrefix + "weight"
	portKeyPrefix  = reservedPrefix + "port_"
)

func isReservedKey(key string) bool {
	return key == keySecure || key == keyWeight || key == keyGRPCPort || strings.HasPrefix(key, reservedPrefix)
}

// FlatMetadata returns the metadata together with Secure, Weight and Ports,
// under the keys where Spring Cloud looks for them: secure, weight and
// gRPC_port. What Spring has no key for goes under keys that start with rollcall_.
// It is for backends whose records have no such fields.
func (i Instance) FlatMetadata() map[string]string {
	flat := make(map[string]string, len(i.Metadata)+len(i.Ports)+2)
	maps.Copy(flat, i.Metadata)
	flat[keySecure] = strconv.FormatBool(i.Secure)
	if weight := i.Weight.Value(); weight != 1 {
		// Spring reads only whole, positive weights.
		whole := WeightOf(max(1, math.Round(weight)))
		flat[keyWeight] = whole.String()
		if whole != i.Weight {
			flat[keyExactWeight] = i.Weight.String()
		}
	}
	for name, port := range i.Ports {
		key := portKeyPrefix + name
		if name == PortGRPC {
			key = keyGRPCPort
		}
		flat[key] = strconv.Itoa(port)
	}
	return flat
}

// WithFlatMetadata undoes [Instance.FlatMetadata]: it returns i with flat as its
// metadata, and the keys that stand for fields moved into those fields. A key
// whose value does not parse stays metadata. The result shares no map with flat or i.
func (i Instance) WithFlatMetadata(flat map[string]string) Instance {
	i.Metadata = make(map[string]string, len(flat))
	i.Ports = maps.Clone(i.Ports)
	for key, value := range flat {
		if !i.setField(key, value) {
			i.Metadata[key] = value
		}
	}
	if exact, ok := flat[keyExactWeight]; ok && i.setField(keyWeight, exact) {
		delete(i.Metadata, keyExactWeight)
	}
	return i
}

// setField reports whether the key stands for a field and the value suits it.
func (i *Instance) setField(key, value string) bool {
	switch key {
	case keySecure:
		i.Secure = strings.EqualFold(value, "true")
		return i.Secure || strings.EqualFold(value, "false")
	case keyWeight:
		return i.Weight.UnmarshalText([]byte(value)) == nil
	case keyGRPCPort:
		key = portKeyPrefix + PortGRPC
	}
	name, isPort := strings.CutPrefix(key, portKeyPrefix)
	if !isPort {
		return false
	}
	port, err := strconv.Atoi(value)
	if err != nil || !validPort(port) {
		return false
	}
	if i.Ports == nil {
		i.Ports = map[string]int{}
	}
	i.Ports[name] = port
	return true
}
