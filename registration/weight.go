package registration

import (
	"fmt"
	"strconv"
)

// MaxWeight is the largest weight that an instance may have.
const MaxWeight = 1_000_000

// Weight is an instance's share of calls, relative to its siblings. The zero
// value is the default weight, 1, so that leaving it out differs from
// WeightOf(0), which takes no calls. Weights compare with ==.
type Weight struct {
	value  float64
	custom bool
}

// WeightOf returns the weight with the given value, which may be a fraction.
func WeightOf(value float64) Weight {
	if value == 1 {
		return Weight{}
	}
	return Weight{value: value, custom: true}
}

// Value returns the weight as a number.
func (w Weight) Value() float64 {
	if !w.custom {
		return 1
	}
	return w.value
}

// String returns the shortest decimal that reads back as the same weight.
func (w Weight) String() string { return strconv.FormatFloat(w.Value(), 'f', -1, 64) }

// MarshalText writes the weight as a decimal.
func (w Weight) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText reads a number from 0 to [MaxWeight].
func (w *Weight) UnmarshalText(text []byte) error {
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil || !WeightOf(value).valid() {
		return fmt.Errorf("weight %q is not a number from 0 to %d", text, MaxWeight)
	}
	*w = WeightOf(value)
	return nil
}

// MarshalJSON writes the weight as a JSON number.
func (w Weight) MarshalJSON() ([]byte, error) { return w.MarshalText() }

// UnmarshalJSON reads a JSON number, or null for no change.
func (w *Weight) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return w.UnmarshalText(data)
}

func (w Weight) valid() bool { return w.Value() >= 0 && w.Value() <= MaxWeight }
