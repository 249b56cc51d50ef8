// Package measure times rivals in turn, and prints what it finds as Markdown.
package measure

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
)

// Repeats is how many samples a median is taken from.
const Repeats = 9

// Loop does an operation n times, and returns the time that counts.
type Loop func(n int) time.Duration

// Cost is what one operation takes.
type Cost struct{ Nanos, Allocs float64 }

// Serial returns a loop over op.
func Serial(op func()) Loop { return Parallel(1, op) }

// Parallel returns a loop that shares the operations among workers. Its time is the wall clock's.
func Parallel(workers int, op func()) Loop {
	return func(n int) time.Duration {
		var running sync.WaitGroup
		began := time.Now()
		for worker := range workers {
			running.Go(func() {
				for range (n + worker) / workers {
					op()
				}
			})
		}
		running.Wait()
		return time.Since(began)
	}
}

// Compare returns each loop's median cost, from samples of about the given length.
// The loops take turns, so that a change in the machine's speed falls on all alike.
func Compare(sample time.Duration, loops ...Loop) []Cost {
	nanos, allocs := takeTurns(Repeats, sample, loops)
	costs := make([]Cost, len(loops))
	for i := range costs {
		costs[i] = Cost{Median(nanos[i]), Median(allocs[i])}
	}
	return costs
}

// CompareClosely is [Compare] for differences that are smaller than the machine's changes of speed.
// It takes five times the samples, and scales the first loop's time by each loop's median ratio to it within a round.
func CompareClosely(sample time.Duration, loops ...Loop) []Cost {
	nanos, allocs := takeTurns(5*Repeats, sample, loops)
	costs := make([]Cost, len(loops))
	for i := range costs {
		ratios := slices.Clone(nanos[i])
		for round := range ratios {
			ratios[round] /= nanos[0][round]
		}
		costs[i] = Cost{Median(nanos[0]) * Median(ratios), Median(allocs[i])}
	}
	return costs
}

// takeTurns returns the cost of an operation, by loop and round.
func takeTurns(rounds int, sample time.Duration, loops []Loop) (nanos, allocs [][]float64) {
	counts := make([]int, len(loops))
	for i, loop := range loops {
		counts[i] = countFor(sample, loop)
	}
	nanos, allocs = make([][]float64, len(loops)), make([][]float64, len(loops))
	for range rounds {
		for i, loop := range loops {
			runtime.GC() // Nobody pays for another's garbage.
			before := memory().Mallocs
			took := loop(counts[i])
			nanos[i] = append(nanos[i], float64(took)/float64(counts[i]))
			allocs[i] = append(allocs[i], float64(memory().Mallocs-before)/float64(counts[i]))
		}
	}
	return nanos, allocs
}

// countFor warms the loop up, and returns how many operations fill a sample.
func countFor(sample time.Duration, loop Loop) int {
	loop(1)
	for n := 1; ; n *= 2 {
		began := time.Now()
		loop(n)
		if took := time.Since(began); took > sample/2 {
			return max(1, int(float64(n)*float64(sample)/float64(took)))
		}
	}
}

// Median returns the middle value.
func Median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

func memory() (stats runtime.MemStats) {
	runtime.ReadMemStats(&stats)
	return stats
}

// Heap returns the live heap in MB.
func Heap() float64 {
	runtime.GC()
	runtime.GC() // The first only sets pools aside.
	return float64(memory().HeapAlloc) / 1e6
}

// Must ends the measurement if err is not nil.
func Must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// Await polls until done holds, and ends the measurement if that takes two minutes.
func Await(t testing.TB, what string, pause time.Duration, done func() bool) {
	t.Helper()
	for began := time.Now(); !done(); time.Sleep(pause) {
		if time.Since(began) > 2*time.Minute {
			t.Fatalf("gave up waiting until %s", what)
		}
		runtime.Gosched() // A pause of 0 does not yield.
	}
}
