package loadbalancer_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rollcall/rollcall/loadbalancer"
)

// failAtRandom makes calls for a minute, of which the given share fails wherever
// it goes, and all fail on the broken instance. It returns who got them.
func (f *fixture) failAtRandom(share float64, outcome loadbalancer.Outcome, broken string) map[string]int {
	draw, counts := seeded(), map[string]int{}
	everywhere, there := failing(outcome, "a", "b", "c"), failing(outcome, broken)
	for range 6000 {
		time.Sleep(10 * time.Millisecond)
		outcomes := there
		if draw((*rand.Rand).Float64) < share {
			outcomes = everywhere
		}
		counts[f.pick(preferring(""), outcomes)]++
	}
	return counts
}

// One bad URL, or an overload, must not leave one instance with all the calls.
func TestErrorsThatAllShareEjectNobody(t *testing.T) {
	for name, c := range map[string]struct {
		share   float64
		outcome loadbalancer.Outcome
	}{
		"some get 500": {0.3, loadbalancer.Faulted},
		"half get 503": {0.5, loadbalancer.Unavailable},
		"all get 500":  {1, loadbalancer.Faulted},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				f := startWith(t, loadbalancer.Settings{}, named("a"), named("b"), named("c"))
				wantCounts(t, f.failAtRandom(c.share, c.outcome, ""), map[string]int{"a": 2000, "b": 2000, "c": 2000}, 0.05)
				wantCounts(t, f.count(30, nil), map[string]int{"a": 10, "b": 10, "c": 10}, 0)
			})
		})
	}
}

func TestBrokenInstanceIsEjectedAmidErrorsThatAllShare(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startWith(t, loadbalancer.Settings{}, named("a"), named("b"), named("c"))
		if counts := f.failAtRandom(0.3, loadbalancer.Faulted, "a"); counts["a"] > 60 {
			t.Errorf("calls = %v", counts)
		}
	})
}

func TestSiblingsOldErrorsExcuseNobody(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startWith(t, loadbalancer.Settings{}, named("a"), named("b"))
		f.count(200, failing(loadbalancer.Faulted, "a", "b"))
		f.count(2, nil)
		time.Sleep(time.Minute)
		for range 5 {
			f.pick(preferring("a"), failing(loadbalancer.Faulted, "a"))
		}
		f.wantState("a", loadbalancer.Failing)
	})
}
