package loadbalancer

import (
	"math"
	"sync/atomic"
	"time"
)

const (
	// latencyFloor is the time below which differences are noise.
	latencyFloor = time.Millisecond
	// latencyWindow is about how many samples the typical time reflects.
	latencyWindow = 8
	// sparseGap is the gap after which a sample says more than the history does.
	sparseGap = 500 * time.Millisecond
	peakDecay = 10 * time.Second
)

// latency estimates an endpoint's time to answer. Updates that collide lose a
// sample, which costs less than a lock.
type latency struct {
	// mean holds a moving geometric mean as float32 bits, above a count of samples.
	// One call in a hundred that takes forty times as long hardly moves it.
	mean      atomic.Uint64
	peak      atomic.Uint64 // float64 bits; kept only for the peak EWMA strategy
	sampledAt atomic.Int64  // to within latencyFloor
	skipped   atomic.Uint32 // picks lost for being slow, since the last that was not
}

// typical returns the mean in nanoseconds, and how many samples it has, up to latencyWindow.
func (l *latency) typical() (nanos float32, samples uint32) {
	packed := l.mean.Load()
	return math.Float32frombits(uint32(packed >> 32)), uint32(packed)
}

// isQuick reports whether the mean is known, and too low for any strategy to mind.
func (l *latency) isQuick() bool {
	typical, samples := l.typical()
	return samples >= minSamples && typical < 2*float32(latencyFloor)
}

func (l *latency) add(took, now time.Duration, withPeak bool) {
	gap := now - time.Duration(l.sampledAt.Load())
	if gap > latencyFloor || withPeak {
		l.sampledAt.Store(int64(now))
	}
	if withPeak {
		l.addPeak(float64(took), gap)
	}
	// A float's bits are close to its logarithm, so their mean is a geometric one.
	packed := l.mean.Load()
	mean, samples := int32(packed>>32), min(int32(uint32(packed))+1, latencyWindow)
	change := int32(math.Float32bits(float32(max(took, latencyFloor)))) - mean
	if change < 0 && gap > sparseGap { // An instance that is avoided has few chances to clear its name.
		mean += change / 2
	} else {
		mean += change / samples
	}
	if next := uint64(mean)<<32 | uint64(samples); next != packed {
		l.mean.Store(next)
	}
}

// addPeak jumps to a slower sample at once, and moves to a faster one as time passes.
func (l *latency) addPeak(took float64, gap time.Duration) {
	if peak := math.Float64frombits(l.peak.Load()); took < peak {
		kept := fade(gap)
		took = peak*kept + took*(1-kept)
	}
	l.peak.Store(math.Float64bits(took))
}

// peakAt returns the peak in nanoseconds. It fades while there are no samples, so
// that an instance which was slow is tried again.
func (l *latency) peakAt(now time.Duration) float64 {
	return math.Float64frombits(l.peak.Load()) * fade(now-time.Duration(l.sampledAt.Load()))
}

func fade(elapsed time.Duration) float64 {
	return math.Exp(-float64(max(0, elapsed)) / float64(peakDecay))
}
