package autoregister

import (
	"cmp"
	"fmt"
	"time"
)

// Config says when to be registered. The zero value is the default.
type Config struct {
	// Register set to false makes a process that only discovers.
	Register *bool `yaml:"register"`
	// FailFast, unless set to false, makes a registry that cannot be reached at start
	// an error. With false, the service starts and keeps trying in the background.
	FailFast *bool `yaml:"fail_fast"`
	// Readiness tunes how the app's readiness checks are followed.
	Readiness Readiness `yaml:"readiness"`
	// Drain tunes how long the service goes on serving after it has left the registry.
	Drain Drain `yaml:"drain"`
}

// Readiness tunes how the app's readiness checks are followed.
type Readiness struct {
	// Interval is the time between checks; 1 s if zero.
	Interval time.Duration `yaml:"interval"`
	// Timeout is how long a check may take; 2 s if zero.
	Timeout time.Duration `yaml:"timeout"`
	// Threshold is how many results in a row change the state; 3 if zero.
	Threshold uint16 `yaml:"threshold"`
	// KeepListed lists an instance that is not ready as down, in place of removing it.
	// Spring callers on Consul go on calling such an instance.
	KeepListed bool `yaml:"keep_listed"`
}

func (r Readiness) interval() time.Duration { return cmp.Or(max(r.Interval, 0), time.Second) }

// Drain bounds the time between leaving the registry and stopping the server.
// Within the bounds, it ends once calls have stopped arriving.
type Drain struct {
	// Min is for callers that keep an old list, as Spring does for 35 s. The time
	// that news takes on the backend is always waited for.
	Min time.Duration `yaml:"min"`
	// Max ends the drain even if calls still arrive; Min + 10 s if zero. The deadline
	// of the stop may end it sooner.
	Max time.Duration `yaml:"max"`
}

// Validate checks that the bounds are in order.
func (d Drain) Validate() error {
	if d.Max != 0 && d.Max < d.Min {
		return fmt.Errorf("max: %s is less than min, %s", d.Max, d.Min)
	}
	return nil
}

// StopTimeout returns a stop timeout with room for the longest drain and for the
// servers' own shutdown.
func (d Drain) StopTimeout() time.Duration { return d.longest() + shutdownReserve }

// Fits reports whether a stop with the given timeout leaves room for Min.
func (d Drain) Fits(stopTimeout time.Duration) bool { return d.Min <= drainBudget(stopTimeout) }

func (d Drain) longest() time.Duration {
	if d.Max == 0 {
		return d.Min + 10*time.Second
	}
	return d.Max
}

// shutdownReserve is the part of a stop that is left to the servers and the app's other hooks.
const shutdownReserve = 5 * time.Second

func drainBudget(timeLeft time.Duration) time.Duration {
	return timeLeft - min(shutdownReserve, timeLeft/3)
}

// Registers reports whether auto-registration is on.
func (c Config) Registers() bool { return c.Register == nil || *c.Register }

// FailsFast reports whether the start waits for the registry.
func (c Config) FailsFast() bool { return c.FailFast == nil || *c.FailFast }
