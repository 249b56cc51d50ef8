package nacos

import (
	"fmt"
	"strings"
	"unicode/utf16"

	"github.com/rollcall/rollcall/registration"
)

// serverKeys share a map with the metadata inside Alibaba's server. Text under one
// of them is lost, or makes the whole service unreadable.
var serverKeys = [...]string{"customInstanceId", "publishInstanceWeight", "publishInstanceEnable"}

// Validate holds r-nacos too to the limits of Alibaba's server, so that what
// works in development works in production.
func (d *driver) Validate(instance registration.Instance) error {
	invalid := func(format string, args ...any) error {
		return fmt.Errorf("%w: %s", registration.ErrInvalid, fmt.Sprintf(format, args...))
	}
	if strings.ContainsFunc(instance.Service, func(r rune) bool { return r >= 0x4E00 && r <= 0x9FA5 }) {
		return invalid("service name %q has Chinese characters, which Nacos refuses", instance.Service)
	}
	if cluster, ok := instance.Metadata[ClusterKey]; ok {
		if !clusterPattern.MatchString(cluster) {
			return invalid("metadata key %q is %.80q, and a cluster's name is up to 64 letters, digits and dashes", ClusterKey, cluster)
		}
		if own := d.options.Cluster; own != "" && own != cluster {
			return invalid("metadata key %q is %q, but the registry's cluster is %q: set only one", ClusterKey, cluster, own)
		}
	}
	for _, key := range serverKeys {
		if _, ok := instance.Metadata[key]; ok {
			return invalid("metadata key %q is reserved by Nacos", key)
		}
	}

	var total, largest int
	var culprit string
	for key, value := range d.recordOf(instance).Metadata {
		size := len(utf16.Encode([]rune(key + value))) // as Java counts
		if total += size; size > largest {
			largest, culprit = size, key
		}
	}
	if total > d.options.MaxMetadata {
		return invalid("the metadata has %d characters with the ID and ports, and Nacos takes %d: "+
			"shorten it (%q has %d), or set max_metadata if the server allows more", total, d.options.MaxMetadata, culprit, largest)
	}
	return nil
}
