// Package phi is an accrual failure detector: it rates a silence against the
// intervals at which heartbeats have been arriving.
package phi

import (
	"math"
	"time"
)

// Window holds the latest intervals between one member's heartbeats. Times are
// readings of any clock that never goes back.
type Window struct {
	intervals []time.Duration // a ring
	added     int
	sum       time.Duration
	longest   time.Duration
	last      time.Duration
	excused   time.Duration
}

// NewWindow returns a window of the given size whose first heartbeat came at now.
// It starts with one expected interval. A gap above longest is a failure that
// passed rather than a habit, and is not counted.
func NewWindow(size int, expected, longest, now time.Duration) *Window {
	w := &Window{intervals: make([]time.Duration, size), longest: longest, last: now}
	w.add(expected)
	return w
}

// Beat records a heartbeat.
func (w *Window) Beat(now time.Duration) {
	if interval := now - w.last; interval <= w.longest {
		w.add(interval)
	}
	w.last = now
}

// Excuse starts the silence afresh, for a member that proved alive in another way.
func (w *Window) Excuse(now time.Duration) { w.excused = now }

// Phi returns -log10 of the chance that a live member stays silent until now, if
// intervals are distributed exponentially.
func (w *Window) Phi(now time.Duration) float64 {
	mean := float64(max(w.sum, 1)) / float64(min(w.added, len(w.intervals)))
	return float64(now-max(w.last, w.excused)) / mean / math.Ln10
}

func (w *Window) add(interval time.Duration) {
	oldest := &w.intervals[w.added%len(w.intervals)]
	w.sum += interval - *oldest
	*oldest = interval
	w.added++
}
