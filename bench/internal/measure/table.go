package measure

import (
	"fmt"
	"strconv"
	"strings"
)

// Table prints a title and a table's head. Its rows follow with [Row].
func Table(title string, columns ...string) {
	fmt.Printf("\n### %s\n\n", title)
	Row(columns...)
	fmt.Println(strings.Repeat("| --- ", len(columns)) + "|")
}

// Row prints one row of a table.
func Row(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }

// Target prints a target under its table, with the verdict and the figure behind it.
func Target(target string, met bool, format string, args ...any) {
	verdict := "**Missed**"
	if met {
		verdict = "Met"
	}
	fmt.Printf("\nTarget: %s. %s: %s.\n", target, verdict, fmt.Sprintf(format, args...))
}

// Time writes nanoseconds in the unit that suits them.
func Time[T ~int64 | ~float64](nanos T) string {
	value := float64(nanos)
	for _, unit := range []string{"ns", "µs", "ms"} {
		if value < 999.5 {
			return threeDigits(value) + " " + unit
		}
		value /= 1000
	}
	return threeDigits(value) + " s"
}

func threeDigits(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Count writes a number that is not negative as a whole one, with commas.
func Count[T ~int | ~float64](n T) string {
	digits := strconv.FormatFloat(float64(n), 'f', 0, 64)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}
