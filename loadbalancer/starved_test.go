package loadbalancer

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/loadbalancer/routing"
)

// A probe ends by the clock, which outruns the ticks of a process that is short of CPU.
func TestStarvedWatchdogStillFindsAFreeze(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, err := New(nil, Config{Services: map[string]ServiceConfig{"a": {Address: "127.0.0.1:1"}}}, Options{Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		defer b.Close()
		b.watchdog.running = true // so that only this test makes it tick
		binding := b.Bind(Protocol{Probe: func(ctx context.Context, _ *Endpoint) error { <-ctx.Done(); return ctx.Err() }})
		attempt, err := binding.Pick(t.Context(), Call{Call: routing.Call{Service: "a"}})
		if err != nil {
			t.Fatal(err)
		}
		defer attempt.Done()
		v := &vigil{Endpoint: attempt.endpoint}
		for range 30 {
			time.Sleep(time.Second)
			v.tick()
		}
		if v.State() != Frozen {
			t.Errorf("it is %v", v.State())
		}
	})
}
