package health

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errFailed = errors.New("failed")

const ms = time.Millisecond

func TestIntervalsMatchNacos(t *testing.T) {
	defaults := func(name string) Options {
		monitor, err := NewMonitor(Config{Type: name})
		if err != nil {
			t.Fatal(err)
		}
		return monitor.scheduler.options
	}
	mysql := Options{Interval: 2000 * ms, MaxInterval: 3000 * ms, Smoothing: 0.65}
	for name, c := range map[string]struct {
		options Options
		took    time.Duration
		err     error
		want    []int // in ms, from the start
	}{
		"tcp passes":    {defaults("tcp"), 20 * ms, nil, []int{4000, 3005, 2258, 1698, 1278, 1000}},
		"tcp time-outs": {defaults("tcp"), 0, ErrTimeout, []int{1000, 1250, 1562, 1952}},
		"tcp refused":   {defaults("tcp"), 0, Definite(errFailed), []int{1000, 2000, 2750}},
		"tcp at most":   {defaults("tcp"), 0, ErrTimeout, []int{4500, 5000}},
		"http passes":   {defaults("http"), 10 * ms, nil, []int{2000, 1701}},
		"http busy":     {defaults("http"), 0, busyError{errFailed}, []int{2000, 2300}},
		"mysql passes":  {mysql, 10 * ms, nil, []int{3000, 2000}},
	} {
		for i, want := range c.want[1:] {
			if got := c.options.nextInterval(time.Duration(c.want[i])*ms, c.took, c.err); got != time.Duration(want)*ms {
				t.Errorf("%s: after %d ms comes %v, want %d ms", name, c.want[i], got, want)
			}
		}
	}
}

// play follows a checker that acts out a script, and returns under each result
// the change that it caused: + for healthy, - for unhealthy.
func play(t *testing.T, options Options, script string) (changes string, starts []time.Duration) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	marks, began := []byte(strings.Repeat(" ", len(script))), time.Now()
	var turn atomic.Int32
	var mu sync.Mutex
	Follow(ctx, Func(func(ctx context.Context) error {
		mu.Lock()
		starts = append(starts, time.Since(began))
		mu.Unlock()
		switch (script + ".")[turn.Add(1)-1] {
		case 'f':
			return errFailed
		case 'D':
			return fmt.Errorf("wrapped: %w", Definite(errFailed))
		case 't':
			<-ctx.Done()
			return ctx.Err()
		case '!':
			panic("boom")
		case 'x':
			runtime.Goexit()
		case '.':
			stop()
		}
		return nil
	}), options, func(err error) {
		if marks[turn.Load()-1] = '+'; err != nil {
			marks[turn.Load()-1] = '-'
		}
	})
	return string(marks), starts
}

func TestStateFlips(t *testing.T) {
	for name, c := range map[string]struct {
		options      Options
		script, want string
	}{
		"three in a row, either way":    {Options{}, "ptttppp", "+  -  +"},
		"the opposite clears the count": {Options{}, "pffpfffppfppp", "+     -     +"},
		"definite at once":              {Options{}, "pDDppp", "+-   +"},
		"every failure counted":         {Options{CountEveryFailure: true}, "pDpDDD", "+    -"},
		"a slow start needs one pass":   {Options{}, "fffp", "-  +"},
		"own thresholds":                {Options{Failures: 2, Passes: 1}, "pffp", "+ -+"},
		"panics and exits are failures": {Options{}, "p!x!ppp", "+  -  +"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if got, _ := play(t, c.options, c.script); got != c.want {
					t.Errorf("\nresults %q\ngot     %q\nwant    %q", c.script, got, c.want)
				}
			})
		})
	}
}

func TestFirstCheckIsAtOnceAndIntervalsAdapt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, at := play(t, Options{Timeout: 500 * ms}, "ptttp")
		got := []time.Duration{at[0], at[2] - at[1], at[3] - at[2], at[4] - at[3], at[5] - at[4]}
		if want := []time.Duration{0, 1250 * ms, 1562 * ms, 1952 * ms, 1464 * ms}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestStuckCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		unstick, began := make(chan struct{}), time.Now()
		defer close(unstick)
		var calls atomic.Int32
		var changes []error
		Follow(ctx, Func(func(context.Context) error {
			if calls.Add(1) > 1 {
				<-unstick
			}
			return nil
		}), Options{}, func(err error) { changes = append(changes, err) })

		if len(changes) != 2 || changes[0] != nil || !errors.Is(changes[1], ErrTimeout) {
			t.Errorf("the changes are %v", changes)
		}
		if calls.Load() != 2 || time.Since(began) > time.Minute+stopPatience {
			t.Errorf("%d checks were started, and Follow returned after %v", calls.Load(), time.Since(began))
		}
	})
}

// crowd follows many targets for half a minute, of which the first ones hang.
func crowd(t *testing.T, options Options, targets, hanging int, from time.Duration) (longestGap time.Duration, mostAtOnce int) {
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
	defer stop()
	scheduler, began := NewScheduler(options), time.Now()
	var following sync.WaitGroup
	var mu sync.Mutex
	atOnce := 0
	for i := range targets {
		last := began
		check := Func(func(ctx context.Context) error {
			mu.Lock()
			atOnce++
			mostAtOnce = max(mostAtOnce, atOnce)
			if i >= hanging && last.Sub(began) >= from {
				longestGap = max(longestGap, time.Since(last))
			}
			last = time.Now()
			mu.Unlock()
			if i < hanging {
				deadline, _ := ctx.Deadline()
				time.Sleep(time.Until(deadline) - 1) // Counted out just before its slot is freed.
			} else {
				time.Sleep(ms)
			}
			mu.Lock()
			atOnce--
			mu.Unlock()
			if i < hanging {
				return context.DeadlineExceeded
			}
			return nil
		})
		following.Go(func() { scheduler.Follow(ctx, check, func(error) {}) })
	}
	<-ctx.Done()
	mu.Lock()
	gap, most := longestGap, mostAtOnce
	mu.Unlock()
	following.Wait()
	time.Sleep(time.Minute) // The hanging checks end.
	mu.Lock()
	defer mu.Unlock()
	return gap, most
}

// The clock is synctest's, so these times are exact, whatever the machine.
func TestHangingTargetsDelayNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if gap, most := crowd(t, Options{}, 1000, 100, 0); gap != time.Second || most > 256 {
			t.Errorf("a healthy target waited %v between checks, and %d ran at once", gap, most)
		}
	})
}

func TestMoreHangingTargetsThanSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if gap, most := crowd(t, Options{Concurrency: 20}, 200, 100, 10*time.Second); gap == 0 || gap > time.Second+10*ms || most != 20 {
			t.Errorf("a healthy target waited %v between checks, and %d ran at once", gap, most)
		}
	})
}
