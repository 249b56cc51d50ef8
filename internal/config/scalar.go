package config

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

func parseScalar(text string, into reflect.Value) error {
	if unmarshaler, ok := reflect.TypeAssert[encoding.TextUnmarshaler](into.Addr()); ok {
		return unmarshaler.UnmarshalText([]byte(text))
	}
	if into.Kind() == reflect.String {
		into.SetString(text)
		return nil
	}
	wanted, ok := parseNumeric(strings.TrimSpace(text), into)
	if !ok {
		return fmt.Errorf("%.80q is not %s", text, wanted)
	}
	return nil
}

// parseNumeric reads numbers in base ten only: YAML would take 010 for 8.
func parseNumeric(text string, into reflect.Value) (wanted string, ok bool) {
	switch {
	case into.Type() == reflect.TypeFor[time.Duration]():
		duration, err := time.ParseDuration(text)
		into.SetInt(int64(duration))
		return "a duration with a unit, such as 500ms or 10s", err == nil && duration >= 0
	case into.Kind() == reflect.Bool:
		word := " " + strings.ToLower(text) + " "
		into.SetBool(strings.Contains(" true yes on 1 ", word))
		return "true or false", into.Bool() || strings.Contains(" false no off 0 ", word)
	case into.CanInt():
		number, err := strconv.ParseInt(text, 10, into.Type().Bits())
		into.SetInt(number)
		return "a whole number in range", err == nil
	case into.CanUint():
		number, err := strconv.ParseUint(text, 10, into.Type().Bits())
		into.SetUint(number)
		return "a whole number in range, from 0 up", err == nil
	case into.CanFloat():
		number, err := strconv.ParseFloat(text, into.Type().Bits())
		into.SetFloat(number)
		return "a number", err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
	}
	return "something that can be set from text", false
}

// expand reads a list or a mapping from one line, as a variable or a URL parameter
// has to give it: "a,b", "k=v,k2=v2", or YAML in brackets or braces.
func expand(n node, t reflect.Type) (node, error) {
	text := strings.TrimSpace(n.text)
	isIPv6 := strings.Contains(text, "]:")
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") && !isIPv6 {
		return parseYAML([]byte(text), func(int) string { return n.origin })
	}
	if t.Kind() == reflect.Struct {
		return node{}, fmt.Errorf("expected a mapping with the keys %s", strings.Join(fieldsOf(t).keys(), ", "))
	}
	expanded := node{kind: expected(t), origin: n.origin}
	if expanded.kind == kindList && pointee(t.Elem()).Kind() == reflect.Struct && hasTags(pointee(t.Elem())) {
		// One item, whose text may have commas of its own.
		expanded.children = []node{n}
		return expanded, nil
	}
	for item := range strings.SplitSeq(text, ",") {
		child := node{origin: n.origin, text: strings.TrimSpace(item)}
		if child.text == "" {
			continue
		}
		if expanded.kind == kindMapping {
			key, value, ok := strings.Cut(item, "=")
			if !ok {
				return node{}, errors.New(`expected a mapping: key=value,key=value or {key: "value, with commas"}`)
			}
			child.key, child.text = strings.TrimSpace(key), strings.TrimSpace(value)
		}
		expanded.children = append(expanded.children, child)
	}
	return expanded, nil
}
