package local

import (
	"maps"
	"slices"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry/record"
)

// view is what one reader knows of a service's files.
type view struct {
	service string                                    // as a key
	records map[slot]map[string]registration.Instance // by owner
	owners  map[string]map[claim]struct{}
}

func newView(service string) *view {
	return &view{keyOf(service), map[slot]map[string]registration.Instance{}, map[string]map[claim]struct{}{}}
}

// load returns a record if it counts. One that cannot be decoded, or is under
// another's name, hides only itself.
func (c census) load(claimed claim) (_ registration.Instance, live bool, _ error) {
	data, err := c.read(claimed.file(recordExt))
	if err != nil || data == nil {
		return registration.Instance{}, false, err
	}
	if live, err = c.counts(claimed); !live {
		return registration.Instance{}, false, err
	}
	instance, err := record.Decode(data)
	return instance, err == nil && slotOf(instance.Service, instance.ID) == claimed.slot, nil
}

// rescan reads all of the service's files, so put is the whole list.
func (v *view) rescan(f folder, scan func() (map[string]map[claim]struct{}, error)) (put []registration.Instance, removedIDs []string, err error) {
	found, err := scan()
	if err != nil {
		return nil, nil, err
	}
	claims := map[claim]struct{}{}
	for _, known := range v.owners {
		maps.Copy(claims, known)
	}
	maps.Copy(claims, found[v.service])
	return v.refresh(f, claims)
}

// suspects returns the claims whose owners no longer show that they live.
func (v *view) suspects(path string) map[claim]struct{} {
	claims := map[claim]struct{}{}
	for owner, known := range v.owners {
		if state, _ := probe(path, owner); state != ownerAlive { // An error comes again in refresh.
			maps.Copy(claims, known)
		}
	}
	return claims
}

// refresh reads the given files again. It fails if a known record went without a
// sign of removal: its owner may well live, and must get time to write it again.
func (v *view) refresh(f folder, claims map[claim]struct{}) (put []registration.Instance, removedIDs []string, _ error) {
	census, touched := f.census(), map[slot]string{} // with the ID of a record that went
	for c := range claims {
		if _, ok := touched[c.slot]; !ok {
			touched[c.slot] = ""
		}
		if c.owner == "" {
			continue
		}
		instance, live, err := census.load(c)
		old, known := v.records[c.slot][c.owner]
		switch {
		case err != nil:
			return nil, nil, err
		case live:
			addTo(v.records, c.slot, c.owner, instance)
			addTo(v.owners, c.owner, c, struct{}{})
		case known && !f.has(c.file(goneExt)):
			return nil, nil, errDeleted
		case known:
			touched[c.slot] = old.ID
			deleteFrom(v.records, c.slot, c.owner)
			deleteFrom(v.owners, c.owner, c)
		}
	}
	for at, goneID := range touched {
		if byOwner := v.records[at]; byOwner != nil {
			stored, err := f.read(at.overrideFile())
			if err != nil {
				return nil, nil, err
			}
			override, _ := record.DecodeOverride(stored) // What cannot be read has no effect.
			newest := slices.Max(slices.Collect(maps.Keys(byOwner)))
			put = append(put, override.Apply(byOwner[newest]))
		} else if goneID != "" {
			removedIDs = append(removedIDs, goneID)
		}
	}
	return put, removedIDs, nil
}

func addTo[K, L comparable, V any](groups map[K]map[L]V, group K, key L, value V) {
	if groups[group] == nil {
		groups[group] = map[L]V{}
	}
	groups[group][key] = value
}

func deleteFrom[K, L comparable, V any](groups map[K]map[L]V, group K, key L) {
	if delete(groups[group], key); len(groups[group]) == 0 {
		delete(groups, group)
	}
}
