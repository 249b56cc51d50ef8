package autoregister_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/autoregister"
	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

var errDown = errors.New("connection refused")

// failing makes readiness fail, definitely, for as many checks as the counter says.
func failing(f *fixture, checks int64) *atomic.Int64 {
	var left atomic.Int64
	left.Store(checks)
	f.ReadyWhen(health.Func(func(context.Context) error {
		if left.Add(-1) >= 0 {
			return health.Definite(errDown)
		}
		return nil
	}))
	return &left
}

func TestEventsSurroundTheRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := simple(t, autoregister.Config{})
		must(t, f.Start(t.Context()))
		must(t, f.Stop(t.Context()))
		must(t, f.Stop(t.Context()))
		if got, want := f.announced(), "BeforeRegister[] AfterRegister[UP] BeforeDeregister[UP] AfterDeregister[]"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if !f.logged("the server listens on this address only") || f.Ready() {
			t.Error("the reason for the address was not logged, or it is still ready")
		}
	})
}

func TestOfferedOnlyWhileReady(t *testing.T) {
	for keepListed, notReady := range map[bool]string{false: "", true: "DOWN"} {
		synctest.Test(t, func(t *testing.T) {
			f := simple(t, autoregister.Config{Readiness: autoregister.Readiness{KeepListed: keepListed}})
			failures := failing(f, 1000)
			must(t, f.Start(t.Context()))
			f.after(5*time.Second, notReady)
			failures.Store(0)
			f.after(1500*time.Millisecond, "UP")

			failures.Store(2)
			for range 100 {
				f.after(100*time.Millisecond, "UP")
			}
			failures.Store(1000)
			f.after(4*time.Second, notReady)
			if f.Ready() {
				t.Error("Ready is true")
			}
			failures.Store(0)
			f.after(4*time.Second, "UP")
		})
	}
}

func TestStatusAndChangesOutlastNotBeingReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := simple(t, autoregister.Config{})
		failures := failing(f, 0)
		must(t, f.Start(t.Context()))
		must(t, f.SetStatus(t.Context(), registration.StatusOutOfService))
		must(t, f.Update(t.Context(), func(i *registration.Instance) { i.Weight = registration.WeightOf(3) }))
		if got := f.instances()[0].Weight.Value(); got != 3 {
			t.Errorf("the weight is %v when Update returns", got)
		}

		failures.Store(5)
		f.after(4*time.Second, "")
		must(t, f.Update(t.Context(), func(i *registration.Instance) { i.Metadata["version"] = "2" }))
		f.after(10*time.Second, "OUT_OF_SERVICE")
		if got := f.instances()[0]; got.Metadata["version"] != "2" || got.Weight.Value() != 3 {
			t.Errorf("came back as %+v", got)
		}
		if err := f.Update(t.Context(), func(i *registration.Instance) { i.ID = "other" }); !errors.Is(err, registration.ErrInvalid) {
			t.Errorf("changing the ID gave %v", err)
		}
		if err := f.Update(t.Context(), func(i *registration.Instance) { i.Port++ }); !errors.Is(err, registration.ErrInvalid) {
			t.Errorf("changing the port gave %v", err)
		}
	})
}

func TestFailFastEndsWithinTheStartTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := simple(t, autoregister.Config{})
		f.backend.fault.Store(&errDown)
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		if err := f.Start(ctx); !errors.Is(err, errDown) || ctx.Err() != nil {
			t.Errorf("got %v, with the start's context at %v", err, ctx.Err())
		}
		f.backend.fault.Store(nil)
		f.after(time.Minute, "")
	})
}

func TestTolerantStartRegistersUnaided(t *testing.T) {
	for _, fault := range []error{errDown, registry.ErrDenied} {
		synctest.Test(t, func(t *testing.T) {
			f := simple(t, autoregister.Config{FailFast: new(false)})
			f.backend.fault.Store(&fault)
			must(t, f.Start(t.Context()))
			f.after(10*time.Second, "")
			if _, err := f.Status(t.Context()); !errors.Is(err, registry.ErrNotRegistered) || !f.Ready() {
				t.Errorf("the status is %v, and ready is %t", err, f.Ready())
			}
			f.backend.fault.Store(nil)
			f.after(6*time.Second, "UP")
		})
	}
}

func TestRefusalIsToldOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := simple(t, autoregister.Config{FailFast: new(false)})
		f.backend.fault.Store(&registry.ErrDenied)
		must(t, f.Start(t.Context()))
		f.after(time.Minute+time.Second, "")
		f.backend.fault.Store(nil)
		f.after(6*time.Second, "UP")
		if got, want := f.announced(), "BeforeRegister[] AfterRegister[] AfterRegister[UP]"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if times := f.timesLogged(registry.ErrDenied.Error()); times != 1 {
			t.Errorf("the refusal was logged %d times", times)
		}
	})
}

func TestRegisterOffStillFollowsReadiness(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, registration.Config{}, autoregister.Config{Register: new(false)})
		failing(f, 1)
		must(t, f.Start(t.Context()))
		wasReady := f.Ready()
		f.after(5*time.Second, "")
		if _, err := f.Registration(); wasReady || !f.Ready() || !errors.Is(err, autoregister.ErrNotStarted) {
			t.Errorf("ready was %t, is %t; the registration gave %v", wasReady, f.Ready(), err)
		}
	})
}

func TestPortsOfSeveralServers(t *testing.T) {
	for want, servers := range map[string][]autoregister.Server{
		"8080 map[grpc:9090]":                {listeningAt("grpc:9090"), listeningAt(":8080")},
		"9090 map[grpc:9090]":                {listeningAt("grpc:9090"), listeningAt(":9090")},
		"9090 map[grpc:9090 grpc-only:9090]": {listeningAt("grpc:9090")},
	} {
		f := newFixture(t, registration.Config{}, autoregister.Config{}, servers...)
		must(t, f.Start(t.Context()))
		if got := fmt.Sprint(f.instances()[0].Port, f.instances()[0].Ports); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestServiceWithoutAServerIsAnError(t *testing.T) {
	if err := newFixture(t, registration.Config{}, autoregister.Config{}).Start(t.Context()); !errors.Is(err, autoregister.ErrNoServer) {
		t.Errorf("got %v", err)
	}
}

func TestStopDuringStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := simple(t, autoregister.Config{})
		f.backend.fault.Store(&errDown)
		started := make(chan error)
		go func() { started <- f.Start(t.Context()) }()
		time.Sleep(time.Second)
		must(t, f.Stop(t.Context()))
		if err := <-started; err == nil {
			t.Error("the start succeeded")
		}
		f.backend.fault.Store(nil)
		f.after(time.Minute, "")
	})
}
