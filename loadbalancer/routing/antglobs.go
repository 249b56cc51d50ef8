package routing

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// antGlobs matches a text against many patterns of * and ? at once, by the shift-and method.
// Strangers write the patterns, and this never backtracks: its time is the text's length
// times that of all patterns, over 64. It is not safe for concurrent use.
type antGlobs struct {
	// Each pattern has a bit for its start, and one for each character but *.
	starts, ends bitset
	stars        bitset          // bits that a * follows
	marks        bitset          // bits of ?
	letters      map[rune]bitset // bits that a character may step onto
	reached      bitset
}

type bitset []uint64

func (b bitset) set(bit int) { b[bit/64] |= 1 << (bit % 64) }

func newAntGlobs(patterns []string) antGlobs {
	size := 0
	for _, pattern := range patterns {
		size += 1 + utf8.RuneCountInString(pattern) - strings.Count(pattern, "*")
	}
	empty := func() bitset { return make(bitset, (size+63)/64) }
	g := antGlobs{starts: empty(), ends: empty(), stars: empty(), marks: empty(), reached: empty(), letters: map[rune]bitset{'/': empty()}}
	bit := 0
	for _, pattern := range patterns {
		g.starts.set(bit)
		for _, r := range pattern {
			if r == '*' {
				g.stars.set(bit)
				continue
			}
			if bit++; r == '?' {
				g.marks.set(bit)
				continue
			}
			if g.letters[r] == nil {
				g.letters[r] = empty()
			}
			g.letters[r].set(bit)
		}
		g.ends.set(bit)
		bit++
	}
	for r, bits := range g.letters {
		for i := 0; r != '/' && i < len(bits); i++ {
			bits[i] |= g.marks[i]
		}
	}
	return g
}

// matches reports whether any pattern matches the whole text. No wildcard matches a slash.
func (g *antGlobs) matches(text string) bool {
	copy(g.reached, g.starts)
	for _, r := range text {
		onto, named := g.letters[r]
		if !named {
			onto = g.marks
		}
		var carry, alive uint64
		for i, was := range g.reached {
			is := (was<<1 | carry) & onto[i]
			if r != '/' {
				is |= was & g.stars[i]
			}
			g.reached[i], carry, alive = is, was>>63, alive|is
		}
		if alive == 0 {
			return false
		}
	}
	for i, ends := range g.ends {
		g.reached[i] &= ends
	}
	return slices.ContainsFunc(g.reached, func(word uint64) bool { return word != 0 })
}
