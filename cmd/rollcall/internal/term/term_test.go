package term

import (
	"strings"
	"testing"
)

func TestCopy(t *testing.T) {
	var out strings.Builder
	err := Copy(&out, strings.NewReader("a\tb\r\n\x1b[2J\rc\u202e库存\x9b"))
	if want := "a\tb\n" + `\x1b[2J\rc\u202e库存\ufffd` + "\n"; err != nil || out.String() != want {
		t.Errorf("got %q, %v, want %q", &out, err, want)
	}
}

func TestTableAlignsWideCharacters(t *testing.T) {
	var out strings.Builder
	err := Table(&out, [][]string{{"库存", "1", ""}, {"a\n", "", "x"}})
	if want := "库存  1\n" + `a\n      x` + "\n"; err != nil || out.String() != want {
		t.Errorf("got %q, %v, want %q", &out, err, want)
	}
}
