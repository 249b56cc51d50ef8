package measure

import (
	"sync/atomic"
	"testing"
	"time"
)

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{Time(61.26), "61.3 ns"}, {Time(999.7), "1 µs"}, {Time(1234 * time.Microsecond), "1.23 ms"}, {Time(90 * time.Second), "90 s"},
		{Count(0), "0"}, {Count(999.6), "1,000"}, {Count(1234567), "1,234,567"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestParallelDoesEveryOperation(t *testing.T) {
	for _, n := range []int{1, 15, 16, 1001} {
		var done atomic.Int64
		if Parallel(16, func() { done.Add(1) })(n); done.Load() != int64(n) {
			t.Errorf("%d of %d were done", done.Load(), n)
		}
	}
}

func TestCompareIgnoresOneBadSample(t *testing.T) {
	calls := 0
	costs := Compare(0, func(n int) time.Duration {
		if calls++; calls == Repeats {
			return time.Hour
		}
		return time.Duration(n) * time.Microsecond
	})
	if costs[0].Nanos != 1000 {
		t.Errorf("got %v ns, want 1000", costs[0].Nanos)
	}
}

func TestCompareCloselyFollowsAMachineThatSlowsDown(t *testing.T) {
	var pace time.Duration
	costs := CompareClosely(0, func(int) time.Duration {
		pace += 100
		return pace
	}, func(int) time.Duration { return pace * 11 / 10 })
	if ratio := costs[1].Nanos / costs[0].Nanos; ratio < 1.099 || ratio > 1.101 {
		t.Errorf("got a ratio of %v, want 1.1", ratio)
	}
}
