package alias

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestDrawOtherFollowsWeightsOverSuccessiveDraws(t *testing.T) {
	const draws = 30_000
	for name, c := range map[string]struct {
		table Table
		want  []float64 // shares, when index 1 is left out
	}{
		"even":   {Even(3, 1), []float64{0.5, 0, 0.5}},
		"uneven": {New(3, func(i int) float64 { return []float64{1, 2, 7}[i] }), []float64{0.2, 0, 0.8}},
	} {
		source, counts := rand.NewPCG(1, 1), make([]float64, 3)
		for range draws / 3 {
			random := source.Uint64()
			for range 3 {
				random = Next(random)
				counts[c.table.DrawOther(random, 1)]++
			}
		}
		for index, want := range c.want {
			if got := counts[index] / draws; math.Abs(got-want) > 0.02 || want == 0 && got > 0 {
				t.Errorf("%s: index %d has %.3f of the draws, want %.1f", name, index, got, want)
			}
		}
	}
	if lone := Even(1, 1); lone.DrawOther(math.MaxUint64, 0) != 0 {
		t.Error("a lone index is not its own other")
	}
}
