package loadbalancer_test

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
)

func failing(outcome loadbalancer.Outcome, ids ...string) map[string]loadbalancer.Outcome {
	outcomes := map[string]loadbalancer.Outcome{}
	for _, id := range ids {
		outcomes[id] = outcome
	}
	return outcomes
}

func TestTimeOutsGrowAndATrialEndsThem(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startWith(t, loadbalancer.Settings{}, named("a"), named("b"), named("c"))
		broken := failing(loadbalancer.Unavailable, "a")
		wantCounts(t, f.count(305, broken), map[string]int{"a": 5, "b": 150, "c": 150}, 0.2)
		for _, want := range []float64{1, 2, 4, 8, 16, 30, 30} {
			began := time.Now()
			for f.count(3, broken)["a"] == 0 {
				time.Sleep(20 * time.Millisecond)
			}
			if took := time.Since(began).Seconds(); took < 0.79*want || took > 1.2*want+0.1 {
				t.Errorf("a trial after %.2f s, want about %v", took, want)
			}
		}
		time.Sleep(40 * time.Second)
		wantCounts(t, f.count(300, nil), map[string]int{"a": 100, "b": 100, "c": 100}, 0.03)
	})
}

func TestEjectionOutlivesChangesInTheList(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startWith(t, loadbalancer.Settings{}, named("a"), named("b"))
		open := f.hold(preferring("b"))
		f.count(20, failing(loadbalancer.Faulted, "a"))
		f.list(named("0"), named("a", "new=tag"), named("b"))
		if f.wantState("a", loadbalancer.Failing); f.view("b").InFlight != 1 {
			t.Error("the call in flight was forgotten")
		}
		open.Done()
		moved := named("a")
		moved.Port++
		f.list(moved)
		f.wantState("a", loadbalancer.Healthy)
	})
}

func TestIntermittentFailuresEjectOnlyAnOutlier(t *testing.T) {
	for sick, want := range map[string]loadbalancer.State{"a": loadbalancer.Failing, "a b c": loadbalancer.Healthy} {
		t.Run(sick, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				f := startWith(t, loadbalancer.Settings{}, named("a"), named("b"), named("c"))
				for range 50 {
					f.count(3, failing(loadbalancer.Unavailable, strings.Fields(sick)...))
					f.count(3, nil)
				}
				f.wantState("a", want)
			})
		})
	}
}

func TestPanicOverridesOnlyEjectionForErrors(t *testing.T) {
	bubble(t, func(t *testing.T) {
		out := named("out", "v=1")
		out.Status = registration.StatusOutOfService
		f := startPeer(t, loadbalancer.ServiceConfig{Routing: routing.ServiceConfig{Selector: routing.Equal("v", "1")}},
			named("a", "v=1"), named("b", "v=1"), named("c", "v=1"), named("d", "v=1"), named("dead", "v=1"), named("other", "v=2"), out)
		outcomes := failing(loadbalancer.Unavailable, "a", "b")
		outcomes["dead"] = loadbalancer.Unreachable
		f.count(100, outcomes)
		wantCounts(t, f.count(100, outcomes), map[string]int{"c": 50, "d": 50}, 0)
		for _, id := range []string{"c", "d"} {
			outcomes[id] = loadbalancer.Unavailable
			f.count(100, outcomes)
			wantCounts(t, f.count(100, outcomes), map[string]int{"a": 25, "b": 25, "c": 25, "d": 25}, 0)
		}
	})
}

func TestFallbackTakesOverFromEjectedInstances(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startPeer(t, loadbalancer.ServiceConfig{Routing: routing.ServiceConfig{
			Selector: routing.Equal("v", "2"), Fallback: []routing.Selector{routing.Equal("v", "1")},
		}}, named("old", "v=1"), named("new", "v=2"), named("never", "v=3"))
		wantCounts(t, f.count(10, failing(loadbalancer.Unreachable, "new")), map[string]int{"new": 1, "old": 9}, 0)
		time.Sleep(2 * time.Second)
		wantCounts(t, f.count(10, nil), map[string]int{"new": 10}, 0)
		if got := f.pick(preferring("old"), nil); got != "new" {
			t.Errorf("a preference took the call out of its tier, to %s", got)
		}
	})
}

func (f *fixture) markLeaving(id string, mark registration.Instance) {
	attempt := f.hold(preferring(id))
	attempt.Report(loadbalancer.Result{Leaving: mark.LeavingMark()})
	attempt.Done()
}

func TestDrainMark(t *testing.T) {
	bubble(t, func(t *testing.T) {
		a, b := named("a"), named("b")
		f := startWith(t, loadbalancer.Settings{}, a, b)
		f.markLeaving("a", named("behind-a-gateway"))
		wantCounts(t, f.count(10, nil), map[string]int{"a": 5, "b": 5}, 0)

		older := f.hold(preferring("a"))
		time.Sleep(50 * time.Millisecond)
		f.markLeaving("a", a)
		older.Report(loadbalancer.Result{})
		older.Done()
		wantCounts(t, f.count(10, nil), map[string]int{"b": 10}, 0)

		f.pick(t.Context(), failing(loadbalancer.Unreachable, "b"))
		wantCounts(t, f.count(10, nil), map[string]int{"a": 10}, 0) // better than none

		f.list(named("a", "started=again"), named("b", "started=again"))
		wantCounts(t, f.count(10, nil), map[string]int{"a": 5, "b": 5}, 0)
	})
}

func TestKeptInstanceGoesAtItsFirstFailureAndReturnsWithItsRecord(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startWith(t, loadbalancer.Settings{Ejection: loadbalancer.EjectionConfig{Time: time.Hour}}, named("a"), named("b"))
		f.count(1, nil)
		f.setOutage(errors.New("gone"))
		f.list()
		if view := f.Inspect()[0]; view.StaleSince.IsZero() || !strings.Contains(view.Error, "gone") {
			t.Errorf("view = %+v", view)
		}
		f.setOutage(nil)
		time.Sleep(10 * time.Second)
		if wantCounts(t, f.count(10, nil), map[string]int{"a": 5, "b": 5}, 0); !f.view("a").Kept {
			t.Error("a is not kept")
		}
		wantCounts(t, f.count(10, failing(loadbalancer.Unreachable, "a")), map[string]int{"a": 1, "b": 9}, 0)
		f.list(named("a"))
		wantCounts(t, f.count(10, nil), map[string]int{"a": 5, "b": 5}, 0)
		time.Sleep(time.Minute)
		wantCounts(t, f.count(10, nil), map[string]int{"a": 10}, 0)
	})
}

func TestMassFailureDoesNotFloodTheLog(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var log bytes.Buffer
		events := 0
		f := start(t, loadbalancer.Config{}, loadbalancer.Options{
			Logger:   slog.New(slog.NewTextHandler(&log, nil)),
			Observer: loadbalancer.Observer{State: func(loadbalancer.StateEvent) { events++ }},
		}, numbered(100)...)
		for range 1000 {
			attempt := f.hold(t.Context())
			attempt.Report(loadbalancer.Result{Outcome: loadbalancer.Unreachable, Err: errors.New("refused")})
			attempt.Done()
		}
		synctest.Wait()
		if lines := strings.Count(log.String(), "state=down reason=refused"); lines != 10 || events != 100 {
			t.Errorf("%d lines and %d events", lines, events)
		}
	})
}
