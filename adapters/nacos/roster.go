package nacos

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/rollcall/rollcall/registration"
)

// roster turns a service's lists into instances. It remembers the last list, so that
// it decodes only what changed and knows which of two records came later.
type roster struct {
	service string
	lists   int
	entries map[uint64]*entry // by the hash of the record's text
}

type entry struct {
	instance  registration.Instance
	hash      uint64
	written   int64 // from the stamp
	firstList int
}

// update returns the instances, one for each address. After a quick restart Alibaba's
// server lists the old process beside the new one, until it notices the loss.
func (r *roster) update(hosts hostList) []registration.Instance {
	type address struct {
		host string
		port int
	}
	r.lists++
	entries := make(map[uint64]*entry, len(hosts))
	winners := make([]*entry, 0, len(hosts))
	places := make(map[address]int, len(hosts))
	for _, text := range hosts {
		e := r.entry(text)
		if e == nil {
			continue
		}
		entries[e.hash] = e
		at := address{e.instance.Host, e.instance.Port}
		if place, taken := places[at]; !taken {
			places[at] = len(winners)
			winners = append(winners, e)
		} else if e.supersedes(winners[place]) {
			winners[place] = e
		}
	}
	r.entries = entries

	// Of two addresses with one ID, the registry keeps the first.
	slices.SortFunc(winners, func(a, b *entry) int { return cmp.Compare(b.written, a.written) })
	instances := make([]registration.Instance, len(winners))
	for i, e := range winners {
		instances[i] = e.instance
	}
	return instances
}

// entry returns nil for a record that callers must not see.
func (r *roster) entry(text []byte) *entry {
	hash := xxhash.Sum64(text)
	if e := r.entries[hash]; e != nil {
		return e
	}
	stored, err := parseRecord(text)
	stamp := parseStamp(stored.InstanceID)
	if err != nil || stamp.state == stateTrial {
		return nil
	}
	return &entry{stored.instance(r.service), hash, stamp.written, r.lists}
}

// supersedes compares two records of one address. If nothing tells their age, all callers pick alike.
func (e *entry) supersedes(other *entry) bool {
	if e.written != 0 && other.written != 0 && e.written != other.written {
		return e.written > other.written
	}
	return cmp.Or(
		cmp.Compare(e.firstList, other.firstList),
		cmp.Compare(other.instance.Status, e.instance.Status),
		cmp.Compare(e.hash, other.hash),
	) > 0
}
