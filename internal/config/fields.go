package config

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// field is where a key goes in a struct.
type field struct {
	index  []int
	typ    reflect.Type
	secret secretSource // for a field of type Secret, which has a key for each source
}

// fields are the keys of a struct, inline structs included.
type fields struct {
	byKey    map[string]field
	deferred []int // index of the Deferred field that takes all other keys, if any
}

func fieldsOf(t reflect.Type) fields {
	all := fields{byKey: map[string]field{}}
	all.add(t, nil)
	return all
}

func (fs *fields) add(t reflect.Type, parent []int) {
	for f := range t.Fields() {
		key, inline := keyOf(f)
		index := slices.Concat(parent, f.Index)
		switch {
		case !f.IsExported() || key == "-":
		case f.Type == reflect.TypeFor[Deferred]():
			fs.deferred = index
		case inline:
			fs.add(f.Type, index)
		case f.Type == reflect.TypeFor[Secret]():
			for _, source := range secretSources {
				fs.byKey[key+source.suffix] = field{index, f.Type, source}
			}
		default:
			fs.byKey[key] = field{index: index, typ: f.Type}
		}
	}
}

func keyOf(f reflect.StructField) (key string, inline bool) {
	key, flags, _ := strings.Cut(f.Tag.Get("yaml"), ",")
	return cmp.Or(key, strings.ToLower(f.Name)), strings.Contains(flags, "inline")
}

func (fs fields) keys() []string { return slices.Sorted(maps.Keys(fs.byKey)) }

func unknownKey(key string, valid []string) error {
	if len(valid) == 0 {
		return fmt.Errorf("unknown key %.80q: there are no keys to set here", key)
	}
	return fmt.Errorf("unknown key %.80q: the nearest valid key is %q (all: %s)", key, Nearest(key, valid), strings.Join(valid, ", "))
}

// Nearest returns the candidate that is spelt most like word, or "" if there are none.
func Nearest(word string, candidates []string) string {
	if len(candidates) == 0 {
		return ""
	}
	return slices.MinFunc(candidates, func(a, b string) int { return distance(word, a) - distance(word, b) })
}

func distance(word, candidate string) int {
	const longest = 100 // keeps the cost small for any input
	return levenshtein.ComputeDistance(strings.ToLower(word[:min(len(word), longest)]), strings.ToLower(candidate))
}

// Keys returns the dotted path of every key that T takes, sorted. A key of the
// user's choosing is "*", and the keys of a list's items follow "[]".
func Keys[T any]() []string { return slices.Sorted(slices.Values(keysOf(reflect.TypeFor[T](), ""))) }

func keysOf(t reflect.Type, path string) []string {
	t = pointee(t)
	var keys []string
	switch {
	case hasKeys(t):
		for key, f := range fieldsOf(t).byKey {
			keys = append(keys, keysOf(f.typ, join(path, key))...)
		}
	case t.Kind() == reflect.Map && hasKeys(t.Elem()):
		keys = keysOf(t.Elem(), join(path, "*"))
	case t.Kind() == reflect.Slice && hasKeys(t.Elem()):
		keys = keysOf(t.Elem(), path+"[]")
	default:
		keys = []string{path}
	}
	return keys
}

// hasKeys reports whether t is a struct that can be written as a mapping.
func hasKeys(t reflect.Type) bool {
	t = pointee(t)
	return t.Kind() == reflect.Struct && (!takesText(t) || hasTags(t)) && len(fieldsOf(t).byKey) > 0
}

func hasTags(t reflect.Type) bool {
	for f := range t.Fields() {
		if f.Tag.Get("yaml") != "" {
			return true
		}
	}
	return false
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
