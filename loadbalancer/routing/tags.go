package routing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"unique"
)

// Limits on routing headers. Nepxion's may hold JSON for a whole fleet.
const (
	maxNameBytes    = 256 // of a lane or a hint
	maxNepxionBytes = 8 << 10
	maxCarriedBytes = 16 << 10
	maxCarried      = 64
)

// tags are the values of the headers that steer a call and travel with it.
type tags struct {
	lane, hint label
	nepxion    nepxionTags
}

// or fills the gaps in t from other.
func (t tags) or(other tags) tags {
	return tags{lane: cmp.Or(t.lane, other.lane), hint: cmp.Or(t.hint, other.hint), nepxion: t.nepxion.or(other.nepxion)}
}

type nepxionValues [len(nepxionSteering)]string

// nepxionTags is an interned set of values. The zero value has none.
type nepxionTags struct{ handle unique.Handle[nepxionValues] }

func nepxionTagsOf(values nepxionValues) nepxionTags {
	if values == (nepxionValues{}) {
		return nepxionTags{}
	}
	return nepxionTags{unique.Make(values)}
}

func (n nepxionTags) isSet() bool { return n != nepxionTags{} }

func (n nepxionTags) values() nepxionValues {
	if !n.isSet() {
		return nepxionValues{}
	}
	return n.handle.Value()
}

func (n nepxionTags) or(other nepxionTags) nepxionTags {
	if !n.isSet() || !other.isSet() || n == other {
		return cmp.Or(n, other)
	}
	values := n.values()
	for slot, value := range other.values() {
		values[slot] = cmp.Or(values[slot], value)
	}
	return nepxionTagsOf(values)
}

// checkValue refuses a value, as to ignore it would send the call where it must not go.
func checkValue(name, value string, limit int) error {
	if len(value) > limit {
		return fmt.Errorf("%w: %s has %d bytes, and the limit is %d", ErrInvalid, name, len(value), limit)
	}
	if !fitsHeader(value) {
		return fmt.Errorf("%w: %s is %s, which is not printable ASCII", ErrInvalid, name, shown(value))
	}
	return nil
}

// readLabel interns a header's value, unless it is empty or the one already known.
func readLabel(into *label, name headerName, value string) error {
	if value == "" || value == into.String() {
		return nil
	}
	err := checkValue(name.canonical, value, maxNameBytes)
	if err == nil {
		*into = labelOf(value)
	}
	return err
}

// readTags lays the headers that the config trusts over t.
func (s *settings) readTags(t *tags, h Header) (err error) {
	if len(h.fields) == 0 {
		return nil
	}
	if s.trustLanes {
		lane, _ := h.first(s.laneHeader)
		hint, _ := h.first(hintHeader)
		if err := cmp.Or(readLabel(&t.lane, s.laneHeader, lane), readLabel(&t.hint, hintHeader, hint)); err != nil {
			return err
		}
	}
	if s.trustNepxion {
		t.nepxion, err = readNepxion(h, t.nepxion)
	}
	return err
}

func readNepxion(h Header, known nepxionTags) (nepxionTags, error) {
	values, changed := known.values(), false
	for key, lines := range h.fields {
		slot := nepxionSlotOf(key)
		if slot < 0 || len(lines) == 0 || lines[0] == "" || lines[0] == values[slot] {
			continue
		}
		if err := checkValue(nepxionSteering[slot].lower, lines[0], maxNepxionBytes); err != nil {
			return nepxionTags{}, err
		}
		values[slot], changed = lines[0], true
	}
	if !changed {
		return known, nil
	}
	return nepxionTagsOf(values), nil
}

// stampOf reads routing headers that are written in config.
func (s *settings) stampOf(headers map[string]string) (tags, error) {
	var stamp tags
	var values nepxionValues
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		value, limit := headers[name], maxNameBytes
		switch slot := nepxionSlotOf(name); {
		case s.laneHeader.is(name):
			stamp.lane = labelOf(value)
		case hintHeader.is(name):
			stamp.hint = labelOf(value)
		case slot < 0:
			return tags{}, fmt.Errorf("%w: stamp: %s is not %s, %s or one of Nepxion's routing headers",
				ErrInvalid, shown(name), s.laneHeader.canonical, hintHeader.canonical)
		case !s.nepxion.Enabled:
			return tags{}, fmt.Errorf("%w: stamp: %s needs routing.nepxion.enabled", ErrInvalid, name)
		default:
			values[slot], limit = value, maxNepxionBytes
		}
		if err := checkValue("stamp "+name, value, limit); err != nil {
			return tags{}, err
		}
	}
	stamp.nepxion = nepxionTagsOf(values)
	return stamp, nil
}
