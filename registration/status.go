package registration

import (
	"fmt"
	"slices"
	"strings"
)

// Status says whether a listed instance takes calls. As text it is spelt as in Spring.
type Status uint8

// The statuses. Only an instance that is up gets calls.
const (
	StatusUp           Status = iota // takes calls
	StatusDown                       // is failing
	StatusOutOfService               // was taken out on purpose
)

var statusNames = [...]string{"UP", "DOWN", "OUT_OF_SERVICE"}

// String returns UP, DOWN or OUT_OF_SERVICE.
func (s Status) String() string {
	if int(s) >= len(statusNames) {
		return fmt.Sprintf("Status(%d)", uint8(s))
	}
	return statusNames[s]
}

// MarshalText writes the name that [Status.String] returns.
func (s Status) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a status name in any case, with dashes or underscores.
func (s *Status) UnmarshalText(text []byte) error {
	index := slices.Index(statusNames[:], strings.ToUpper(strings.ReplaceAll(string(text), "-", "_")))
	if index < 0 {
		return fmt.Errorf("unknown status %q: use UP, DOWN or OUT_OF_SERVICE", text)
	}
	*s = Status(index)
	return nil
}
