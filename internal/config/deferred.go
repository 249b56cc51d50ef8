package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Deferred is a field that takes the keys that its struct does not have. It keeps
// them, with their origins, until the type that they are meant for is known.
type Deferred struct {
	origin    string   // where the struct's own keys were last written
	siblings  []string // those keys
	written   []node   // in a file
	overrides []node   // in variables or in code
}

// Set sets the key at a dotted path, over any value from a file or a URL.
func (d *Deferred) Set(key, value string) {
	d.overrides = append(slices.Clip(d.overrides), node{key: key, text: value})
}

// String hides the values, which may be secrets.
func (d Deferred) String() string { return "(options)" }

// GoString hides the values, like String.
func (d Deferred) GoString() string { return d.String() }

func (d *Deferred) keep(entry node, siblings []string) {
	d.siblings = siblings
	if entry.variable {
		d.overrides = append(slices.Clip(d.overrides), entry)
	} else {
		d.written = append(slices.Clip(d.written), entry)
	}
}

func deferredIn(value reflect.Value, fs fields) *Deferred {
	deferred, _ := reflect.TypeAssert[*Deferred](value.FieldByIndex(fs.deferred).Addr())
	return deferred
}

func (d decoder) noteOrigin(value reflect.Value, origin string) {
	if value.Kind() != reflect.Struct {
		return
	}
	if fs := d.fieldsOf(value.Type()); fs.deferred != nil {
		deferredIn(value, fs).origin = origin
	}
}

// HasKeys reports whether d holds any key.
func HasKeys(d Deferred) bool { return len(d.written)+len(d.overrides) > 0 }

// WithoutWritten returns d without the keys that came from a file.
func WithoutWritten(d Deferred) Deferred {
	d.written = nil
	return d
}

// InvalidAt returns an error about the struct that holds d, with its origin.
func InvalidAt(d Deferred, path string, cause error) error { return invalid(d.origin, path, cause) }

// Parameter is a key, dotted if nested, and its value as text.
type Parameter struct{ Key, Value string }

// DecodeDeferred applies to *into the keys from a file, then the parameters, then
// the keys from variables and code, and validates the result. Errors start at path.
// It returns what was set, secrets left out, as sorted key=value lines.
func DecodeDeferred[T any](d Deferred, path string, parameters []Parameter, into *T) (written string, err error) {
	entries := slices.Clone(d.written)
	for _, parameter := range parameters {
		entries = append(entries, node{origin: d.origin, key: parameter.Key, text: parameter.Value})
	}
	dec, target := newDecoder(), reflect.ValueOf(into).Elem()
	valid := dec.fieldsOf(target.Type()).keys()
	for i, entry := range slices.Concat(entries, d.overrides) {
		head, _, _ := strings.Cut(entry.key, ".")
		switch {
		case entry.variable:
			err = dec.applyKnownVariable(variable{entry.origin, entry.key, entry.text}, target, path)
		case i < len(d.written) && !slices.Contains(valid, head):
			err = invalid(entry.origin, path, unknownKey(entry.key, slices.Concat(d.siblings, valid)))
		default:
			err = dec.decodeStruct(node{children: []node{entry}}, target, path)
		}
		if err != nil {
			return "", err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(dec.texts)) {
		written += key + "=" + dec.texts[key] + "\n"
	}
	dec.origins[path] = d.origin
	return written, dec.validate(target, path)
}

func (d decoder) applyKnownVariable(v variable, into reflect.Value, path string) error {
	applied, err := d.applyVariable(v, into, path)
	if !applied {
		return unknownVariable(v, nearestVariable(v, into.Type()))
	}
	return err
}
