package registry

import (
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/registration"
)

// Snapshot is a service's instances at one moment, whatever their status. It never changes.
type Snapshot struct {
	// Err is why the registry cannot be read at the moment. The instances are then
	// the last that were known, or none if there never was a list.
	Err error
	// StaleSince is when the list stopped being the registry's own: the start of an
	// outage, until the grace period after it is over. It is zero for a fresh list.
	StaleSince time.Time

	listed    bool
	instances []*registration.Instance
	kept      map[string]*registration.Instance // by ID
}

// NewSnapshot returns a fresh list of copies of the instances, for a [Discovery] of your own.
func NewSnapshot(instances ...registration.Instance) Snapshot {
	copies := make([]registration.Instance, len(instances))
	for i, instance := range instances {
		copies[i] = instance.Clone()
	}
	return Snapshot{listed: true, instances: Snapshot{}.adopt(copies)}
}

// Listed reports whether there has been a list, even an empty one. If not, Err says why.
func (s Snapshot) Listed() bool { return s.listed }

// Len returns the number of instances.
func (s Snapshot) Len() int { return len(s.instances) }

// Instances returns the caller's own copy of the instances, in order of ID.
func (s Snapshot) Instances() []registration.Instance {
	copies := make([]registration.Instance, len(s.instances))
	for i, instance := range s.instances {
		copies[i] = instance.Clone()
	}
	return copies
}

// Shared returns the instances in order of ID, without copying: the slice and
// all that it points to are read-only. An instance that did not change has the
// same pointer in the next snapshot of the watch.
func (s Snapshot) Shared() []*registration.Instance { return s.instances }

// Kept reports whether the instance is listed only by grace: the registry has not
// shown it since an outage. Drop such an instance at the first sign that it is gone.
func (s Snapshot) Kept(id string) bool {
	_, kept := s.kept[id]
	return kept
}

func (s Snapshot) hasUp() bool { return slices.ContainsFunc(s.instances, isUp) }

func isUp(instance *registration.Instance) bool { return instance.Status == registration.StatusUp }

func (s Snapshot) find(id string) (int, bool) {
	return slices.BinarySearchFunc(s.instances, id, func(i *registration.Instance, id string) int {
		return strings.Compare(i.ID, id)
	})
}

// adopt sorts a driver's instances by ID, drops repeats and those that cannot be
// called, and reuses the pointers of s for those that did not change.
func (s Snapshot) adopt(instances []registration.Instance) []*registration.Instance {
	adopted := make([]*registration.Instance, 0, len(instances))
	for _, given := range instances {
		given.ID = keyOf(given).id
		if at, found := s.find(given.ID); found && s.instances[at].Equal(given) {
			adopted = append(adopted, s.instances[at])
		} else if given.ValidateAddress() == nil {
			adopted = append(adopted, new(given))
		}
	}
	slices.SortStableFunc(adopted, byID)
	return slices.CompactFunc(adopted, func(a, b *registration.Instance) bool { return a.ID == b.ID })
}

// compare splits a driver's whole list into the instances of s that it still has
// as they were, in order of ID, and the rest, which are usually few.
func (s Snapshot) compare(instances []registration.Instance) (same []*registration.Instance, rest []registration.Instance) {
	same = make([]*registration.Instance, len(s.instances))
	find, next := s.finder(), 0
	for i := range instances {
		given := &instances[i]
		at, found := next, next < len(same) && s.instances[next].ID == given.ID // Lists often come in order.
		if !found {
			at, found = find(given)
		}
		switch {
		case found && same[at] != nil: // Of two with one ID, the first counts.
		case found && s.instances[at].Equal(*given):
			same[at] = s.instances[at]
		default:
			rest = append(rest, *given)
		}
		if found {
			next = at + 1
		}
	}
	return slices.DeleteFunc(same, func(i *registration.Instance) bool { return i == nil }), rest
}

// finder is find by way of an index, once there have been enough searches to pay for one.
func (s Snapshot) finder() func(*registration.Instance) (int, bool) {
	var places map[string]int
	searches := 0
	return func(instance *registration.Instance) (int, bool) {
		id := keyOf(*instance).id
		if searches++; searches <= len(s.instances)/16 {
			return s.find(id)
		}
		if places == nil {
			places = make(map[string]int, len(s.instances))
			for at, known := range s.instances {
				places[known.ID] = at
			}
		}
		at, found := places[id]
		return at, found
	}
}

func byID(a, b *registration.Instance) int { return strings.Compare(a.ID, b.ID) }

func (s Snapshot) without(ids []string) []*registration.Instance {
	rest, from := make([]*registration.Instance, 0, len(s.instances)), 0
	for _, id := range slices.Sorted(slices.Values(ids)) {
		if at, ok := s.find(id); ok && at >= from {
			rest, from = append(rest, s.instances[from:at]...), at+1
		}
	}
	return append(rest, s.instances[from:]...)
}

// edit returns the instances of s without the removed ones and with put, which is sorted.
func (s Snapshot) edit(put []*registration.Instance, removedIDs []string) []*registration.Instance {
	rest := s.instances
	if len(removedIDs) > 0 {
		rest = s.without(removedIDs)
	}
	if len(put) == 0 {
		return rest
	}
	merged := make([]*registration.Instance, 0, len(rest)+len(put))
	for _, instance := range put {
		at, replaces := slices.BinarySearchFunc(rest, instance, byID)
		merged = append(append(merged, rest[:at]...), instance)
		if replaces {
			at++
		}
		rest = rest[at:]
	}
	return append(merged, rest...)
}
