package gossip

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry/record"
)

// maxOwnBytes bounds the records of one member together.
const maxOwnBytes = 1 << 20

type instanceKey struct{ service, id string }

func keyOf(instance registration.Instance) instanceKey {
	return instanceKey{instance.Service, instance.ID}
}

// ownInstances are the ones that this member publishes.
type ownInstances struct {
	listed map[instanceKey]ownInstance
	marked map[instanceKey]bool // out of service by an operator's word, listed or not
}

type ownInstance struct {
	declared, shown registration.Instance
	record          []byte // of shown
}

func newOwnInstances() ownInstances {
	return ownInstances{map[instanceKey]ownInstance{}, map[instanceKey]bool{}}
}

func (o ownInstances) prepare(instance registration.Instance) (own ownInstance, err error) {
	own = ownInstance{declared: instance, shown: instance}
	if o.marked[keyOf(instance)] {
		own.shown.Status = registration.StatusOutOfService
	}
	own.record, err = record.Encode(own.shown)
	return own, err
}

// put adds or replaces an instance. n.mu is held, as for all below.
func (n *node) put(instance registration.Instance) error {
	own, err := n.own.prepare(instance)
	if err != nil {
		return fmt.Errorf("%w: %w", registration.ErrInvalid, err)
	}
	former, replaces := n.own.listed[keyOf(instance)]
	if !replaces && len(n.own.listed) >= wire.MaxRecords {
		return fmt.Errorf("%w: one gossip member can have at most %d instances", registration.ErrInvalid, wire.MaxRecords)
	}
	if size := recordBytes(n.self.Records) - len(former.record) + len(own.record); size > maxOwnBytes {
		return fmt.Errorf("%w: this member's instances would take %d bytes as JSON, and the limit is %d", registration.ErrInvalid, size, maxOwnBytes)
	}
	n.own.listed[keyOf(instance)] = own
	n.publishOwn()
	return nil
}

func (n *node) remove(key instanceKey) {
	if _, listed := n.own.listed[key]; listed {
		delete(n.own.listed, key)
		n.publishOwn()
	}
}

// mark sets or lifts an operator's mark, and reports whether the instance is listed here.
func (n *node) mark(key instanceKey, out bool) bool {
	own, listed := n.own.listed[key]
	if !listed {
		return false
	}
	if n.own.marked[key] = out; !out {
		delete(n.own.marked, key)
	}
	n.own.listed[key], _ = n.own.prepare(own.declared) // It has been encoded before.
	n.publishOwn()
	return true
}

// publishOwn sends all instances as one entry, so that a lost or late update cannot leave a mix.
func (n *node) publishOwn() {
	entry := n.self.Entry
	entry.Records = nil
	var instances []registration.Instance
	inOrder := func(a, b instanceKey) int { return cmp.Or(cmp.Compare(a.service, b.service), cmp.Compare(a.id, b.id)) }
	for _, key := range slices.SortedFunc(maps.Keys(n.own.listed), inOrder) {
		own := n.own.listed[key]
		entry.Records, instances = append(entry.Records, own.record), append(instances, own.shown)
	}
	n.publish(entry, instances)
}
