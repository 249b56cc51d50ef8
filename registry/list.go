package registry

import (
	"maps"
	"slices"

	"github.com/rollcall/rollcall/registration"
)

// list is what a watch knows of a service: the registry's own instances, and
// those that were up before an outage and have not been seen since.
type list struct {
	live Snapshot
	kept map[string]*registration.Instance // by ID
}

type address struct {
	host string
	port int
}

func addressOf(instance *registration.Instance) address { return address{instance.Host, instance.Port} }

// keepAll keeps every instance that is up, ahead of a resync. Those that the
// registry still has are released as soon as it shows them.
func (l *list) keepAll() {
	kept := keptAll(l.live.instances)
	maps.Copy(kept, l.kept)
	l.kept = kept
}

func keptAll(instances []*registration.Instance) map[string]*registration.Instance {
	kept := make(map[string]*registration.Instance, len(instances))
	for _, instance := range instances {
		if isUp(instance) {
			kept[instance.ID] = instance
		}
	}
	return kept
}

func (l *list) replace(instances []registration.Instance) {
	same, rest := l.live.compare(instances)
	l.live.instances = Snapshot{instances: same}.edit(l.live.adopt(rest), nil)
	l.release(l.live.instances)
}

func (l *list) change(put []registration.Instance, removedIDs []string) {
	adopted := l.live.adopt(put)
	if len(adopted) < len(put) { // A record that turned unusable no longer stands.
		removedIDs = slices.Clone(removedIDs)
		for _, instance := range put {
			removedIDs = append(removedIDs, instance.ID)
		}
	}
	l.live.instances = l.live.edit(adopted, removedIDs)
	l.release(adopted)
	for _, id := range removedIDs {
		delete(l.kept, id)
	}
}

// release ends the grace of instances that the registry shows again, under their
// old ID or at their old address. What it says of them is then the truth.
func (l *list) release(shown []*registration.Instance) {
	if len(l.kept) == 0 {
		return
	}
	addresses := make(map[address]bool, len(shown))
	for _, instance := range shown {
		delete(l.kept, instance.ID)
		addresses[addressOf(instance)] = true
	}
	maps.DeleteFunc(l.kept, func(_ string, k *registration.Instance) bool { return addresses[addressOf(k)] })
}

func (l *list) snapshot() Snapshot {
	if len(l.kept) == 0 {
		return Snapshot{listed: true, instances: l.live.instances}
	}
	kept := slices.SortedFunc(maps.Values(l.kept), byID)
	return Snapshot{listed: true, instances: l.live.edit(kept, nil), kept: maps.Clone(l.kept)}
}
