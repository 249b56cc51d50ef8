package config

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// variable is an environment variable whose key is not yet known.
type variable struct {
	name  string // in full, for errors
	rest  string // what is left of the name at the current level
	value string
}

// Environ applies the variables, given as NAME=value, that start with prefix. A
// key's variable is its path in upper case, with _ for each dot and dash. An empty
// one counts as unset. A name that is no key is an error if it is nearly one or
// is within a section, and is otherwise left alone: other tools make up variables too.
func (l *Loader[T]) Environ(prefix string, environ []string) error {
	var variables []variable
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if rest, ok := strings.CutPrefix(name, prefix); ok && value != "" {
			variables = append(variables, variable{name, rest, value})
		}
	}
	variables = withoutServiceLinks(variables)
	// A whole before its parts.
	slices.SortFunc(variables, func(a, b variable) int { return strings.Compare(a.name, b.name) })
	for _, v := range variables {
		applied, err := l.decoder.applyVariable(v, l.into, "")
		if !applied {
			err = checkStray(v, l.into.Type())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// withoutServiceLinks drops what Kubernetes sets for a Service with a name such as
// rollcall-registry. NAME_PORT=tcp://... gives one away.
func withoutServiceLinks(variables []variable) []variable {
	linked := regexp.MustCompile(`^_(PORT|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?|SERVICE_HOST|SERVICE_PORT(_.+)?)$`)
	services := map[string]bool{}
	for _, v := range variables {
		protocol, _, isURL := strings.Cut(v.value, "://")
		if name, ok := strings.CutSuffix(v.name, "_PORT"); ok && isURL && slices.Contains([]string{"tcp", "udp", "sctp"}, protocol) {
			services[name] = true
		}
	}
	return slices.DeleteFunc(variables, func(v variable) bool {
		for name := range services {
			if rest, ok := strings.CutPrefix(v.name, name); ok && linked.MatchString(rest) {
				return true
			}
		}
		return false
	})
}

// checkStray returns an error if a variable that sets nothing was meant to.
func checkStray(v variable, t reflect.Type) error {
	nearest := nearestVariable(v, t)
	for _, key := range keysOf(t, "") {
		section, _, nested := strings.Cut(key, ".")
		section, isList := strings.CutSuffix(section, "[]")
		within, ok := strings.CutPrefix(v.rest, variableName(section)+"_")
		switch {
		case ok && isList && strings.IndexAny(within, "0123456789") == 0:
			return invalid(v.name, "", fmt.Errorf("%s has no such item, or the item no such key: the first item is 0", section))
		case ok && nested:
			return unknownVariable(v, nearest)
		}
	}
	if distance(v.name, nearest) <= 2 {
		return unknownVariable(v, nearest)
	}
	return nil
}

func (d decoder) applyVariable(v variable, into reflect.Value, path string) (applied bool, err error) {
	n, ok := locate(v, into)
	if !ok {
		return false, nil
	}
	return true, d.decode(n, into, path)
}

func variableName(key string) string {
	return strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(key))
}

func nearestVariable(v variable, t reflect.Type) string {
	var names []string
	for _, key := range keysOf(t, "") {
		top, _, _ := strings.Cut(key, ".")
		names = append(names, variableName(key), variableName(strings.TrimSuffix(top, "[]")))
		if before, after, free := strings.Cut(variableName(key), "*"); free && strings.HasPrefix(v.rest, before) {
			words := strings.SplitN(v.rest[len(before):], "_", 16) // The user's own key may end at any of them.
			for i := range words {
				names = append(names, before+strings.Join(words[:i+1], "_")+after)
			}
		}
	}
	slices.Sort(names)
	return strings.TrimSuffix(v.name, v.rest) + Nearest(v.rest, names)
}

func unknownVariable(v variable, nearest string) error {
	return invalid(v.name, "", fmt.Errorf("unknown variable: the nearest valid one is %s", nearest))
}

// indexed, as the text of a mapping, says that its keys are positions in a list.
const indexed = "indexed"

// locate returns the node that sets the variable's key within value.
func locate(v variable, value reflect.Value) (node, bool) {
	if value.Kind() == reflect.Pointer && value.IsNil() {
		value = reflect.New(value.Type().Elem())
	}
	value = reflect.Indirect(value)
	switch value.Kind() {
	case reflect.Struct:
		fs := fieldsOf(value.Type())
		keys := fs.keys()
		slices.Reverse(keys) // The longer of two keys that start alike comes first.
		for _, key := range keys {
			if n, ok := locateUnder(key, v, value.FieldByIndex(fs.byKey[key].index)); ok {
				return n, true
			}
		}
		if fs.deferred != nil {
			return nest([]string{v.rest}, node{origin: v.name, text: v.value, variable: true}), true
		}
	case reflect.Map:
		return locateInMap(v, value)
	case reflect.Slice:
		for i := range value.Len() {
			if n, ok := locateUnder(strconv.Itoa(i), v, value.Index(i)); ok {
				n.text = indexed
				return n, true
			}
		}
	}
	return node{}, false
}

func locateUnder(key string, v variable, value reflect.Value) (node, bool) {
	name := variableName(key)
	if v.rest == name {
		return nest([]string{key}, node{origin: v.name, text: v.value}), true
	}
	rest, ok := strings.CutPrefix(v.rest, name+"_")
	if !ok {
		return node{}, false
	}
	n, ok := locate(variable{v.name, rest, v.value}, value)
	return nest([]string{key}, n), ok
}

// locateInMap prefers a key that the map has. A new key is the name in lower
// case: with dashes for a service, with underscores for a plain value.
func locateInMap(v variable, value reflect.Value) (node, bool) {
	keys := value.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(b.String(), a.String()) })
	for _, key := range keys {
		if n, ok := locateUnder(key.String(), v, value.MapIndex(key)); ok {
			return n, true
		}
	}
	empty := reflect.Zero(value.Type().Elem())
	if !hasKeys(empty.Type()) {
		if v.rest != variableName(v.rest) { // Spelt as the key itself.
			return nest([]string{v.rest}, node{origin: v.name, text: v.value}), true
		}
		return locateUnder(strings.ToLower(v.rest), v, empty)
	}
	for end, letter := range v.rest + "_" {
		if letter != '_' || end == len(v.rest) && !strings.HasPrefix(v.value, "{") {
			continue
		}
		if n, ok := locateUnder(strings.ReplaceAll(strings.ToLower(v.rest[:end]), "_", "-"), v, empty); ok {
			return n, true
		}
	}
	return node{}, false
}

// decodeItems changes items of a list by position, which locate has checked.
func (d decoder) decodeItems(n node, into reflect.Value, path string) error {
	into.Set(reflect.AppendSlice(reflect.Zero(into.Type()), into))
	item := n.children[0]
	index, _ := strconv.Atoi(item.key)
	return d.decode(item, into.Index(index), fmt.Sprintf("%s[%d]", path, index))
}
