package config

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// decoder applies nodes to Go values, and remembers where each key was last written.
type decoder struct {
	origins map[string]string // by path
	texts   map[string]string // by path, without secrets
	fields  map[reflect.Type]fields
}

func newDecoder() decoder {
	return decoder{origins: map[string]string{}, texts: map[string]string{}, fields: map[reflect.Type]fields{}}
}

func (d decoder) fieldsOf(t reflect.Type) fields {
	fs, ok := d.fields[t]
	if !ok {
		fs = fieldsOf(t)
		d.fields[t] = fs
	}
	return fs
}

func takesText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func (d decoder) decode(n node, into reflect.Value, path string) error {
	if n.kind == kindNull {
		return nil
	}
	d.origins[path] = n.origin
	if into.Kind() == reflect.Pointer {
		// A copy, as the old value may be shared with the defaults.
		own := reflect.New(into.Type().Elem())
		if !into.IsNil() {
			own.Elem().Set(into.Elem())
		}
		into.Set(own)
		into = own.Elem()
	}
	switch {
	case n.kind == kindText:
		return d.decodeText(n, into, path)
	case n.kind == kindList && into.Kind() == reflect.Slice:
		return d.decodeList(n, into, path)
	case n.kind == kindMapping && into.Kind() == reflect.Slice && path != "" && n.text == indexed:
		return d.decodeItems(n, into, path)
	case n.kind == kindMapping && into.Kind() == reflect.Map:
		return d.decodeMap(n, into, path)
	case n.kind == kindMapping && into.Kind() == reflect.Struct && (!takesText(into.Type()) || hasTags(into.Type())):
		return d.decodeStruct(n, into, path)
	}
	return invalid(n.origin, path, fmt.Errorf("expected %s, found %s", expected(into.Type()), n.kind))
}

func expected(t reflect.Type) kind {
	switch {
	case t.Kind() == reflect.Slice:
		return kindList
	case t.Kind() == reflect.Map || hasKeys(t):
		return kindMapping
	}
	return kindText
}

func (d decoder) decodeText(n node, into reflect.Value, path string) error {
	if takesText(into.Type()) || expected(into.Type()) == kindText {
		if err := parseScalar(n.text, into); err != nil {
			return invalid(n.origin, path, err)
		}
		d.noteOrigin(into, n.origin)
		d.texts[path] = n.text
		return nil
	}
	if path == "" {
		return invalid(n.origin, path, errors.New("expected lines of the form key: value"))
	}
	expanded, err := expand(n, into.Type())
	if err != nil {
		return invalid(n.origin, path, err)
	}
	return d.decode(expanded, into, path)
}

func (d decoder) decodeList(n node, into reflect.Value, path string) error {
	list := reflect.MakeSlice(into.Type(), len(n.children), len(n.children))
	for i, item := range n.children {
		if err := d.decode(item, list.Index(i), fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return err
		}
	}
	into.Set(list)
	return nil
}

// decodeMap adds to a copy of the map, so that one source need not repeat another's keys.
func (d decoder) decodeMap(n node, into reflect.Value, path string) error {
	merged := reflect.MakeMapWithSize(into.Type(), into.Len()+len(n.children))
	for key, value := range into.Seq2() {
		merged.SetMapIndex(key, value)
	}
	for _, entry := range n.children {
		key, value := reflect.New(into.Type().Key()).Elem(), reflect.New(into.Type().Elem()).Elem()
		if err := parseScalar(entry.key, key); err != nil {
			return invalid(entry.origin, path, err)
		}
		if old := merged.MapIndex(key); old.IsValid() {
			value.Set(old)
		}
		if entry.kind == kindNull && value.Kind() == reflect.String {
			entry.kind = kindText // Free text stays as typed, the word null too.
		}
		if err := d.decode(entry, value, join(path, entry.key)); err != nil {
			return err
		}
		merged.SetMapIndex(key, value)
	}
	into.Set(merged)
	return nil
}

func (d decoder) decodeStruct(n node, into reflect.Value, path string) error {
	fs := d.fieldsOf(into.Type())
	for _, entry := range n.children {
		if head, rest, dotted := strings.Cut(entry.key, "."); dotted { // advertise.host, as Spring allows
			entry = nest([]string{head, rest}, entry).children[0]
		}
		var err error
		f, known := fs.byKey[entry.key]
		switch {
		case known && f.secret.read != nil:
			err = decodeSecret(entry, f.secret, into.FieldByIndex(f.index), join(path, entry.key))
		case known:
			d.noteOrigin(into, entry.origin)
			err = d.decode(entry, into.FieldByIndex(f.index), join(path, entry.key))
		case fs.deferred != nil:
			deferredIn(into, fs).keep(entry, fs.keys())
		default:
			err = invalid(entry.origin, path, unknownKey(entry.key, fs.keys()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// validate walks the value itself, as a struct may be right only once all sources are in.
func (d decoder) validate(value reflect.Value, path string) error {
	value = reflect.Indirect(value)
	switch value.Kind() {
	case reflect.Slice, reflect.Map:
		for key, item := range value.Seq2() {
			itemPath := fmt.Sprintf("%s[%v]", path, key)
			if value.Kind() == reflect.Map {
				itemPath = join(path, fmt.Sprint(key))
			}
			if err := d.validate(item, itemPath); err != nil {
				return err
			}
		}
	case reflect.Struct:
		return d.validateStruct(value, path)
	}
	return nil
}

func (d decoder) validateStruct(value reflect.Value, path string) error {
	for f, fieldValue := range value.Fields() {
		key, inline := keyOf(f)
		fieldPath := path
		if !inline {
			fieldPath = join(path, key)
		}
		if f.IsExported() && key != "-" {
			if err := d.validate(fieldValue, fieldPath); err != nil {
				return err
			}
		}
	}
	addressable := reflect.New(value.Type())
	addressable.Elem().Set(value)
	if validator, ok := reflect.TypeAssert[interface{ Validate() error }](addressable); ok {
		if err := validator.Validate(); err != nil {
			return d.placed(err, path)
		}
	}
	return nil
}

// placed puts err at the key that it starts with ("port: ..."), or else at the struct.
func (d decoder) placed(err error, path string) error {
	key, _, _ := strings.Cut(err.Error(), ":")
	if origin, ok := d.origins[join(path, key)]; ok {
		return invalid(origin, path, err)
	}
	return invalid(d.origins[path], path, err)
}
