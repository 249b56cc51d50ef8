package health

import (
	"cmp"
	"fmt"
	"time"
)

// Options say how often to check and when to believe the results. The zero value is ready to use.
type Options struct {
	// Interval is the time from one check to the next while the target answers
	// quickly. Zero means 1 s.
	Interval time.Duration `yaml:"interval"`
	// MaxInterval is what that time grows to while the target is slow or failing.
	// Zero means five times Interval.
	MaxInterval time.Duration `yaml:"max_interval"`
	// Smoothing is the share of the last interval in the next one, below 1. Zero means 0.75.
	Smoothing float64 `yaml:"smoothing"`
	// Timeout ends a check. Zero means 1 s.
	Timeout time.Duration `yaml:"timeout"`
	// Failures is how many in a row make a healthy target unhealthy. Zero means 3.
	Failures int `yaml:"failures"`
	// Passes is how many in a row make it healthy again. Zero means 3.
	Passes int `yaml:"passes"`
	// CountEveryFailure counts a [Definite] failure like any other. Use it for
	// readiness, or one error from a shared database takes every replica out at once.
	CountEveryFailure bool `yaml:"count_every_failure"`
	// Concurrency is how many checks a [Scheduler] runs at once. Zero means 256.
	Concurrency int `yaml:"concurrency"`
}

// Validate names an option that is out of range.
func (o Options) Validate() error {
	for _, option := range []struct {
		key      string
		negative bool
	}{
		{"interval", o.Interval < 0}, {"max_interval", o.MaxInterval < 0}, {"timeout", o.Timeout < 0},
		{"failures", o.Failures < 0}, {"passes", o.Passes < 0}, {"concurrency", o.Concurrency < 0},
	} {
		if option.negative {
			return fmt.Errorf("%s: it cannot be negative", option.key)
		}
	}
	if o.MaxInterval != 0 && o.MaxInterval < o.Interval {
		return fmt.Errorf("max_interval: %s is less than the interval, %s", o.MaxInterval, o.Interval)
	}
	if o.Smoothing < 0 || o.Smoothing >= 1 {
		return fmt.Errorf("smoothing: %g is not between 0 and 1", o.Smoothing)
	}
	return nil
}

// or takes from defaults what is unset or out of range.
func (o Options) or(defaults Options) Options {
	if o.Interval <= 0 {
		o.MaxInterval = cmp.Or(max(o.MaxInterval, 0), defaults.MaxInterval)
		o.Interval = defaults.Interval
		if o.MaxInterval > 0 {
			o.Interval = min(o.Interval, o.MaxInterval)
		}
	}
	if !(o.Smoothing > 0 && o.Smoothing < 1) {
		o.Smoothing = defaults.Smoothing
	}
	o.Timeout = cmp.Or(max(o.Timeout, 0), defaults.Timeout)
	o.Failures = cmp.Or(max(o.Failures, 0), defaults.Failures)
	o.Passes = cmp.Or(max(o.Passes, 0), defaults.Passes)
	o.Concurrency = cmp.Or(max(o.Concurrency, 0), defaults.Concurrency)
	o.CountEveryFailure = o.CountEveryFailure || defaults.CountEveryFailure
	return o
}

func (o Options) complete() Options {
	o = o.or(Options{Interval: time.Second, Smoothing: 0.75, Timeout: time.Second, Failures: 3, Passes: 3, Concurrency: 256})
	o.MaxInterval = max(cmp.Or(o.MaxInterval, 5*o.Interval), o.Interval)
	return o
}

// nextInterval moves the interval towards what the last check suggests, so
// that quick targets are checked most and struggling ones are spared.
func (o Options) nextInterval(previous, took time.Duration, err error) time.Duration {
	sample := o.MaxInterval
	if err == nil {
		sample = took
	} else if isSlow(err) {
		sample = 2 * previous
	}
	next := time.Duration(o.Smoothing*float64(previous) + (1-o.Smoothing)*float64(sample))
	return min(max(next.Truncate(time.Millisecond), o.Interval), o.MaxInterval)
}
