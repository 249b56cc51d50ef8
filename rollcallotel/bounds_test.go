package rollcallotel

import (
	"strconv"
	"testing"
)

// Wildcard DNS gives every name an instance.
func TestEvenProvenWordsAreBounded(t *testing.T) {
	var v vocabulary
	for n := range 2 * maxWords {
		word := strconv.Itoa(n)
		if got := v.label(word, true); (got == word) != (n < maxWords) {
			t.Fatalf("%s has the label %s", word, got)
		}
	}
	if got := v.label("7", false); got != "7" {
		t.Errorf("a known word has become %s", got)
	}
}
