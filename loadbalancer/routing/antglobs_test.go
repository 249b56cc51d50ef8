package routing

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestAntGlobsAgreeWithPathMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(alphabet string) string {
		letters, text := []rune(alphabet), make([]rune, random.IntN(7))
		for i := range text {
			text[i] = letters[random.IntN(len(letters))]
		}
		return string(text)
	}
	for range 2000 {
		patterns := []string{strings.Repeat("z", 50+random.IntN(20))} // so that the others cross a word
		for range random.IntN(4) {
			patterns = append(patterns, draw("ab/**?"))
		}
		globs := newAntGlobs(patterns)
		for range 10 {
			text := draw("aabbc/")
			want := slices.ContainsFunc(patterns, func(pattern string) bool { matched, _ := path.Match(pattern, text); return matched })
			if globs.matches(text) != want {
				t.Fatalf("%q on %q: want %t", patterns, text, want)
			}
		}
	}
	if globs := newAntGlobs([]string{`灰?[\*`}); !globs.matches(`灰度[\1`) || globs.matches(`灰[\1`) {
		t.Error("? is one character, and only it and * are special")
	}
}

// The costliest list within the limits, on the hosts and addresses of 10,000 instances.
func BenchmarkAntListAtTheLimits(b *testing.B) {
	header := strings.Repeat("*"+strings.Repeat("1", maxPatternBytes-1)+";", maxPatterns)
	for b.Loop() {
		list, err := parseAntList(header)
		if err != nil {
			b.Fatal(err)
		}
		for i := range 10_000 {
			if host := fmt.Sprintf("10.100.%d.%d", 100+i/250, i%250); list.matches(host) || list.matches(host+":8080") {
				b.Fatal(host)
			}
		}
	}
}
