package config

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
)

// Secret is a password or a token. It never prints. A field of this type with
// the key password can also be set by password_file and password_env.
type Secret struct {
	read func() (string, error) // a function, which not even reflection prints
}

// NewSecret returns a secret with a fixed value.
func NewSecret(value string) Secret {
	if value == "" {
		return Secret{}
	}
	return Secret{func() (string, error) { return value, nil }}
}

// IsSet reports whether the secret was given.
func (s Secret) IsSet() bool { return s.read != nil }

// Reveal returns the value, or "" if there is none. A file is read on each call,
// so that a secret which is rotated is picked up.
func (s Secret) Reveal() (string, error) {
	if !s.IsSet() {
		return "", nil
	}
	return s.read()
}

// String returns a placeholder.
func (s Secret) String() string { return "(secret)" }

// UnmarshalText sets a fixed value.
func (s *Secret) UnmarshalText(text []byte) error {
	*s = NewSecret(string(text))
	return nil
}

type secretSource struct {
	suffix string
	read   func(text string) (string, error)
}

var secretSources = [...]secretSource{
	{"", func(value string) (string, error) { return value, nil }},
	{"_file", func(path string) (string, error) {
		data, err := ReadFile(path)
		return strings.TrimRight(string(data), "\r\n"), err
	}},
	{"_env", func(name string) (string, error) {
		value, ok := os.LookupEnv(name)
		if !ok {
			return "", errors.New("the variable that it names is not set") // The name may be the secret itself, by mistake.
		}
		return value, nil
	}},
}

func decodeSecret(n node, source secretSource, into reflect.Value, path string) error {
	if n.kind != kindText && n.kind != kindNull {
		return invalid(n.origin, path, fmt.Errorf("expected %s, found %s: put it in quotes", kindText, n.kind))
	}
	if n.kind == kindNull || n.text == "" {
		return nil
	}
	secret := Secret{func() (string, error) { return source.read(n.text) }}
	if _, err := secret.Reveal(); err != nil {
		return invalid(n.origin, path, err)
	}
	into.Set(reflect.ValueOf(secret))
	return nil
}
