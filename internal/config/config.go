// Package config decodes YAML, environment variables and URL parameters into
// typed structs, by their yaml tags. The target field decides the type, so 1.10
// stays text. Every error says where the value was written.
//
// A type with UnmarshalText takes a plain value and, if it is a struct, a mapping
// too. A struct's Validate method is called once every source has been applied.
package config

import (
	"errors"
	"fmt"
	"reflect"
)

// ErrInvalid marks every error about the content of a configuration.
var ErrInvalid = errors.New("invalid configuration")

// Loader applies several sources to one value, each over the ones before.
type Loader[T any] struct {
	into    reflect.Value
	decoder decoder
}

// NewLoader returns a loader that changes only what its sources name in *into.
func NewLoader[T any](into *T) *Loader[T] {
	return &Loader[T]{into: reflect.ValueOf(into).Elem(), decoder: newDecoder()}
}

// YAML applies a document. The name stands for it in errors.
func (l *Loader[T]) YAML(name string, data []byte) error {
	root, err := parseYAML(data, func(line int) string { return fmt.Sprintf("%s:%d", name, line) })
	if err != nil {
		return fmt.Errorf("%w: %s: %w", ErrInvalid, name, err)
	}
	return l.decoder.decode(root, l.into, "")
}

// Validate calls the Validate method of every struct that has one, innermost first.
func (l *Loader[T]) Validate() error { return l.decoder.validate(l.into, "") }

// DecodeYAML applies one document to *into and validates the result.
func DecodeYAML[T any](name string, data []byte, into *T) error {
	loader := NewLoader(into)
	if err := loader.YAML(name, data); err != nil {
		return err
	}
	return loader.Validate()
}

// invalid returns an error about the key at path, which was written at origin.
func invalid(origin, path string, cause error) error {
	for _, place := range []string{path, origin} {
		if place != "" {
			cause = fmt.Errorf("%s: %w", place, cause)
		}
	}
	return fmt.Errorf("%w: %w", ErrInvalid, cause)
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
