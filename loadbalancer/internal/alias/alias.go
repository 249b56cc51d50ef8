// Package alias draws indexes by weight in constant time, by Walker's alias method.
package alias

import (
	"math"
	"math/bits"
)

// goldenStep is 2^64 over the golden ratio. Its multiples spread more evenly than any other step's.
const goldenStep = 0x9e3779b97f4a7c15

// Table maps numbers to indexes, each index getting a share in proportion to its weight.
type Table struct {
	size    uint64
	total   float64
	columns []column // nil if all weights are the same
}

// column is one index's equal part of the range. What lies above keep goes to other.
type column struct{ keep, other uint32 }

// Even returns a table of size indexes, at least one, that all have the given weight.
func Even(size int, weight float64) Table {
	return Table{size: uint64(size), total: float64(size) * weight}
}

// New returns a table of size indexes, at least one, with positive weights.
func New(size int, weight func(int) float64) Table {
	t := Table{size: uint64(size)}
	for i := range size {
		t.total += weight(i)
	}
	t.columns = make([]column, size)
	heights := make([]float64, size)
	var short, tall []uint32
	for i := range uint32(size) {
		t.columns[i] = column{math.MaxUint32, i}
		if heights[i] = weight(int(i)) / t.total * float64(size); heights[i] < 1 {
			short = append(short, i)
		} else {
			tall = append(tall, i)
		}
	}
	for len(short) > 0 && len(tall) > 0 {
		low, high := short[0], tall[0]
		short = short[1:]
		t.columns[low] = column{uint32(max(0, heights[low]) * math.MaxUint32), high}
		if heights[high] -= 1 - heights[low]; heights[high] < 1 {
			short, tall = append(short, high), tall[1:]
		}
	}
	return t
}

// IsEven reports whether the table is from [Even].
func (t *Table) IsEven() bool { return t.columns == nil }

// Total returns the sum of the weights.
func (t *Table) Total() float64 { return t.total }

// Draw returns the index for a uniformly random number.
func (t *Table) Draw(random uint64) int {
	index, height := bits.Mul64(random, t.size)
	if t.columns != nil && uint32(height>>32) > t.columns[index].keep {
		return int(t.columns[index].other)
	}
	return int(index)
}

// DrawOther is Draw for any index but the given one, if there is another. With uneven
// weights, the draws that would give that index are spread evenly over the rest.
func (t *Table) DrawOther(random uint64, index int) int {
	if t.columns != nil {
		if drawn := t.Draw(random); drawn != index {
			return drawn
		}
		random = bits.RotateLeft64(random, 32) // The top bits are spent.
	}
	other, _ := bits.Mul64(random, t.size-1)
	if other += uint64(index) + 1; other >= t.size {
		other -= t.size
	}
	return int(other)
}

// Next returns a number for a further draw, for less than a random one costs.
func Next(random uint64) uint64 { return random * goldenStep }

// Turn returns the index for the nth of a run of turns. Any run follows the
// weights to within a few turns, and exactly if they are even.
func (t *Table) Turn(n uint64) int {
	if t.columns == nil {
		return int(n % t.size)
	}
	return t.Draw(n * goldenStep)
}
