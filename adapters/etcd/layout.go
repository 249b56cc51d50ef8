package etcd

import (
	"strings"

	"github.com/rollcall/rollcall/registration"
)

// The keys in a service's folder.
const (
	instancesFolder = "instances/"
	overridesFolder = "overrides/"
	// anchorKey has no lease and no owner deletes it, so its deletion tells a wipe from a removal.
	// An owner writes it along with each change, which tells a removal from an expiry.
	anchorKey = "anchor"
)

// copyMark starts the name of a record that Rollcall wrote for another library.
// Rollcall's readers skip it: the full record stands for the instance.
const copyMark = "rollcall-"

// layout says where records are kept.
type layout struct {
	root          string
	read, written []format // beside Rollcall's own
}

// format is another library's way to store an instance, under root + service + "/".
type format struct {
	name   string
	root   string
	encode func(registration.Instance) ([]byte, error)
	decode func(service string, value []byte) (registration.Instance, error)
}

// folder ends a prefix with a slash, so that it does not match a longer name.
func folder(prefix string) string {
	if prefix == "" {
		return ""
	}
	return strings.TrimSuffix(prefix, "/") + "/"
}

func (l layout) folderOf(service string) string { return l.root + service + "/" }

func (l layout) recordKey(i registration.Instance) string {
	return l.folderOf(i.Service) + instancesFolder + i.ID
}

func (l layout) anchorKey(i registration.Instance) string { return l.folderOf(i.Service) + anchorKey }

func (l layout) overrideKey(i registration.Instance) string {
	return l.folderOf(i.Service) + overridesFolder + i.ID
}

func (f format) folderOf(service string) string { return f.root + service + "/" }

// copyKey holds the address, because go-zero expects a key's value never to change.
func (f format) copyKey(i registration.Instance) string {
	return f.folderOf(i.Service) + copyMark + i.ID + "@" + i.AddrOf(registration.PortGRPC)
}

// copies returns the records for other libraries, by key. Those libraries call
// whatever is listed, so an instance that should get no calls has none.
func (l layout) copies(i registration.Instance) (map[string]string, error) {
	copies := map[string]string{}
	if i.Status != registration.StatusUp || i.Weight.Value() == 0 {
		return copies, nil
	}
	for _, f := range l.written {
		value, err := f.encode(i)
		if err != nil {
			return nil, err
		}
		copies[f.copyKey(i)] = string(value)
	}
	return copies, nil
}
