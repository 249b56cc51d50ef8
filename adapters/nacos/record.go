package nacos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// idKey is the metadata key of the instance's ID. It marks a record as Rollcall's.
const idKey = "rollcall_id"

// record is an instance as Nacos holds it.
type record struct {
	InstanceID string   `json:"instanceId,omitempty"`
	IP         string   `json:"ip"`
	Port       int      `json:"port"`
	Weight     float64  `json:"weight"`
	Healthy    bool     `json:"healthy"`
	Enabled    bool     `json:"enabled"`
	Ephemeral  bool     `json:"ephemeral"`
	Cluster    string   `json:"clusterName"`
	Metadata   metadata `json:"metadata"`
}

// metadata leaves out null values, which Java clients write.
type metadata map[string]string

func (m *metadata) UnmarshalJSON(data []byte) error {
	var values map[string]*string
	err := json.Unmarshal(data, &values)
	*m = make(metadata, len(values))
	for key, value := range values {
		if value != nil {
			(*m)[key] = *value
		}
	}
	return err
}

// firstDifference names a key whose value is not the one that was sent, or is "" if there is none.
func (m metadata) firstDifference(sent metadata) string {
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(sent)), slices.Sorted(maps.Keys(m))) {
		got, shown := m[key]
		want, wanted := sent[key]
		if got != want || shown != wanted {
			return fmt.Sprintf("metadata key %.80q reads back as %.80q, not %.80q", key, got, want)
		}
	}
	return ""
}

func parseRecord(data []byte) (record, error) {
	r := record{Weight: 1, Healthy: true, Enabled: true}
	err := json.Unmarshal(data, &r)
	return r, err
}

func (d *driver) recordOf(instance registration.Instance) record {
	flat := instance.FlatMetadata()
	flat[idKey] = instance.ID
	return record{
		IP: bracketed(instance.Host), Port: instance.Port, Weight: instance.Weight.Value(),
		Healthy: instance.Status == registration.StatusUp, Enabled: true, Ephemeral: true,
		Cluster: cmp.Or(instance.Metadata[ClusterKey], d.options.Cluster, defaultCluster), Metadata: flat,
	}
}

// bracketed spells an IPv6 address as Spring must have it to build a URL.
func bracketed(host string) string {
	if strings.Contains(host, ":") {
		return "[" + host + "]"
	}
	return host
}

// instance reads the record of the service that was asked for by name.
func (r record) instance(name string) registration.Instance {
	_, bare := registry.SplitGroup(name)
	instance := registration.Instance{Service: bare, Host: strings.Trim(r.IP, "[]"), Port: r.Port}.WithFlatMetadata(r.Metadata)
	id, ours := instance.Metadata[idKey]
	delete(instance.Metadata, idKey)
	instance.ID = cmp.Or(id, instance.DefaultID())
	instance.Service = name // With its group, so that an operator's change finds it.
	if cmp.Or(r.Cluster, defaultCluster) != defaultCluster {
		instance.Metadata[ClusterKey] = r.Cluster
	}

	// Rollcall writes its weight in both places, so any difference is an operator's. Spring
	// leaves Nacos's own at 1 when it is given the weight in metadata.
	if !sameWeight(r.Weight, instance.Weight.Value()) && (ours || r.Weight != 1) {
		instance.Weight = registration.WeightOf(r.Weight)
	}

	switch stated := parseStamp(r.InstanceID).state; {
	case !r.Enabled || stated == registration.StatusOutOfService.String():
		instance.Status = registration.StatusOutOfService
	case !r.Healthy || stated == registration.StatusDown.String():
		instance.Status = registration.StatusDown
	}
	return instance
}

// sameWeight allows for r-nacos, which keeps weights in 32 bits.
func sameWeight(a, b float64) bool { return math.Abs(a-b) <= 1e-6*max(a, b) }

// stamp is what an owner adds to the record's instanceId, as ID#rollcall:time:state.
// On Alibaba's server that is the one field that neither an operator's edit nor
// the protection threshold alters. r-nacos drops it. Readers ignore further fields.
type stamp struct {
	written int64  // in microseconds since 1970; zero if the record has no stamp
	state   string // a status, or stateTrial
}

const (
	stampPrefix = "#rollcall:"
	// stateTrial marks a record that is there only for its owner to read back.
	stateTrial = "TRIAL"
)

func (s stamp) instanceID(id string) string {
	return id + stampPrefix + strconv.FormatInt(s.written, 10) + ":" + s.state
}

func parseStamp(instanceID string) stamp {
	at := strings.LastIndex(instanceID, stampPrefix)
	if at < 0 {
		return stamp{}
	}
	written, rest, _ := strings.Cut(instanceID[at+len(stampPrefix):], ":")
	state, _, _ := strings.Cut(rest, ":")
	micros, _ := strconv.ParseInt(written, 10, 64)
	return stamp{micros, state}
}
