package autoregister_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/autoregister"
	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/registration"
)

// open starts a call that lasts until its context ends, and returns what closes then.
func open(f *fixture, method, header, value string) <-chan struct{} {
	r := httptest.NewRequestWithContext(f.t.Context(), method, "/", nil)
	r.Header.Set(header, value)
	ended := make(chan struct{})
	go f.Traffic().Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
		close(ended)
	})).ServeHTTP(httptest.NewRecorder(), r)
	synctest.Wait()
	return ended
}

func TestOpenCallsAtAStop(t *testing.T) {
	const longest = 10 * time.Second
	for _, c := range []struct {
		method, header, value string
		drain                 time.Duration
		ends                  bool
	}{
		{"GET", "Accept", "text/event-stream", propagation, true},
		{"GET", "Accept", "text/event-stream, */*", propagation, true},
		{"POST", "Accept", "text/event-stream", longest, false}, // an answer in parts, which nobody resumes
		{"GET", "Upgrade", "websocket", propagation, false},
		{"POST", "Upgrade", "h2c", longest, false},    // every plain call of the JDK's client
		{"GET", "Upgrade", "TLS/1.2", longest, false}, // and of Apache's
	} {
		synctest.Test(t, func(t *testing.T) {
			f := simple(t, autoregister.Config{})
			must(t, f.Start(t.Context()))
			call, began := open(f, c.method, c.header, c.value), time.Now()
			must(t, f.Stop(t.Context()))
			synctest.Wait()
			ended := false
			select {
			case <-call:
				ended = true
			default:
			}
			if took := time.Since(began).Round(time.Second); took != c.drain || ended != c.ends {
				t.Errorf("%+v: drained for %s, and ended the call: %t", c, took, ended)
			}
		})
	}
}

func TestSecondStopDoesNotDrainAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := simple(t, autoregister.Config{})
		must(t, f.Start(t.Context()))
		open(f, "GET", "Accept", "*/*")
		must(t, f.Stop(t.Context()))
		began := time.Now()
		must(t, f.Stop(t.Context()))
		if took := time.Since(began); took > 0 {
			t.Errorf("it took %s", took)
		}
	})
}

func TestUpdateInAnOutageDoesNotHoldUpTheStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := simple(t, autoregister.Config{})
		must(t, f.Start(t.Context()))
		f.backend.fault.Store(&errDown)
		for _, version := range []string{"2", "3"} {
			go func() { _ = f.Update(t.Context(), func(i *registration.Instance) { i.Metadata["version"] = version }) }()
			time.Sleep(time.Second)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
		defer cancel()
		must(t, f.Stop(ctx))
		f.after(0, "")
	})
}

// The context of a signal has ended by the time that it is passed on.
func TestStopWithAnEndedContextStillLeaves(t *testing.T) {
	for range 20 {
		synctest.Test(t, func(t *testing.T) {
			f := simple(t, autoregister.Config{})
			ctx, cancel := context.WithCancel(t.Context())
			must(t, f.Start(ctx))
			cancel()
			must(t, f.Stop(ctx))
			if f.listed() != "" || f.logged("could not deregister") {
				t.Error("it did not wait for the removal")
			}
		})
	}
}

func TestStopWaitsForARemovalThatHasBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := simple(t, autoregister.Config{Readiness: autoregister.Readiness{Threshold: 1}})
		f.backend.removalTime = time.Second
		var failing atomic.Bool
		f.ReadyWhen(health.Func(func(context.Context) error {
			if failing.Load() {
				return errDown
			}
			return nil
		}))
		leaving := make(chan struct{})
		f.OnEvent(func(event autoregister.Event) {
			if event.Kind == autoregister.BeforeDeregister {
				close(leaving)
			}
		})
		must(t, f.Start(t.Context()))
		failing.Store(true)
		<-leaving
		began := time.Now()
		must(t, f.Stop(t.Context()))
		if took := time.Since(began); took < f.backend.removalTime+propagation || f.logged("could not deregister") {
			t.Errorf("it stopped after %s, before the drain that follows the removal", took)
		}
	})
}

func TestInterruptedRegisterIsUndoneAndDrained(t *testing.T) {
	for _, c := range []struct{ failFast, bySignal bool }{{true, true}, {true, false}, {false, false}} {
		synctest.Test(t, func(t *testing.T) {
			f := simple(t, autoregister.Config{FailFast: &c.failFast})
			f.backend.answerTime, f.backend.removalTime = time.Minute, time.Second
			ctx, signal := context.WithCancel(t.Context())
			defer signal()
			go func() { _ = f.Start(ctx) }()
			f.after(time.Second, "UP")
			began := time.Now()
			if c.bySignal {
				signal()
				synctest.Wait()
			}
			must(t, f.Stop(t.Context()))
			if took := time.Since(began); took < f.backend.removalTime+propagation || f.listed() != "" {
				t.Errorf("%+v: it stopped after %s, listed as %q", c, took, f.listed())
			}
		})
	}
}

func TestTwoMainServersAreAnError(t *testing.T) {
	f := newFixture(t, registration.Config{}, autoregister.Config{}, listeningAt(":8080"), listeningAt(":9102"))
	if err := f.Start(t.Context()); !errors.Is(err, registration.ErrInvalid) {
		t.Errorf("got %v, and registered %v", err, f.instances())
	}
	twice := newFixture(t, registration.Config{}, autoregister.Config{}, listeningAt(":8080"), listeningAt(":8080"))
	must(t, twice.Start(t.Context()))
}
