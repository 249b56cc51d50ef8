package routing

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/masked"
	"github.com/rollcall/rollcall/registration"
)

var (
	// ErrNoMatch marks a route that none of the instances that are up can take.
	ErrNoMatch = errors.New("no instance matches")
	// ErrInvalid marks a bad selector, rule, setting or routing header.
	ErrInvalid = errors.New("invalid routing")
)

// NoMatchError says what a call asked for and what exists. It wraps [ErrNoMatch].
// Its texts are short and printable, whatever the registry holds.
type NoMatchError struct {
	// Service is the service that was called.
	Service string
	// Asked is what the route demands, such as "version=2.0".
	Asked string
	// Up is the number of instances that were considered.
	Up int
	// Found is what they have instead, such as "version 1.0, 1.1".
	Found  string
	advice string
}

func (e *NoMatchError) Error() string {
	verb := "are"
	if e.Up == 1 {
		verb = "is"
	}
	return fmt.Sprintf("no instance of %s matches %s: %d %s up, with %s%s", shown(e.Service), e.Asked, e.Up, verb, e.Found, e.advice)
}

// Unwrap returns [ErrNoMatch].
func (e *NoMatchError) Unwrap() error { return ErrNoMatch }

const (
	maxShownRunes  = 48
	maxShownValues = 6
	maxShownKeys   = 4
	maxAskedBytes  = 400
)

// shown makes text from a registry or a header safe for a log line.
func shown(text string) string {
	return clipped(quoteWord(clipped(text, maxShownRunes)), 2*maxShownRunes)
}

func clipped(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// valuesOf describes which values the instances have under the keys.
func valuesOf(instances []*registration.Instance, keys []string) string {
	var parts []string
	for i, key := range keys {
		if len(parts) < maxShownKeys && !slices.Contains(keys[:i], key) {
			parts = append(parts, valuesOfKey(instances, key))
		}
	}
	return strings.Join(parts, "; ")
}

// addressKey stands for an instance's address among metadata keys, which are printable.
const addressKey = "\x00address"

func valuesOfKey(instances []*registration.Instance, key string) string {
	values, missing := map[string]bool{}, false
	for _, instance := range instances {
		value, present := instance.Metadata[key]
		if key == addressKey {
			value, present = instance.Addr(), true
		}
		if present {
			values[value] = true
		}
		missing = missing || !present
	}
	name := shown(strings.TrimPrefix(key, "\x00"))
	if len(values) == 0 {
		return "no " + name
	}
	texts := slices.Sorted(maps.Keys(values))[:min(len(values), maxShownValues)]
	for i, value := range texts {
		texts[i] = shown(masked.Value(key, value))
	}
	text := name + " " + strings.Join(texts, ", ")
	if more := len(values) - len(texts); more > 0 {
		text += " and " + strconv.Itoa(more) + " more"
	}
	if missing {
		text += " or none"
	}
	return text
}
