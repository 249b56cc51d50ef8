package loadbalancer_test

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
)

func eachSpreadingStrategy(t *testing.T, test func(t *testing.T, settings loadbalancer.Settings)) {
	for _, name := range []string{
		loadbalancer.Adaptive, loadbalancer.RoundRobin, loadbalancer.Random,
		loadbalancer.LeastRequests, loadbalancer.PeakEWMA, loadbalancer.ConsistentHash,
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) { test(t, loadbalancer.Settings{Strategy: name}) })
		})
	}
}

// countKeyed is count with a new hash key for each call.
func (f *fixture) countKeyed(calls int) map[string]int {
	counts := map[string]int{}
	for _, owner := range f.owners(calls) {
		counts[owner]++
	}
	return counts
}

func (f *fixture) owners(keys int) []string {
	owners := make([]string, keys)
	for key := range owners {
		owners[key] = f.pick(loadbalancer.WithHashKey(context.Background(), strconv.Itoa(key)), nil)
	}
	return owners
}

// list sets the instances, and waits until the balancer has them. It needs a bubble.
func (f *fixture) list(instances ...registration.Instance) {
	f.set(service, instances...)
	synctest.Wait()
}

func (f *fixture) hold(ctx context.Context) *loadbalancer.Attempt {
	attempt, err := f.binding.Pick(ctx, read)
	if err != nil {
		f.t.Fatal(err)
	}
	return &attempt
}

func TestSharesFollowWeightsThatChange(t *testing.T) {
	eachSpreadingStrategy(t, func(t *testing.T, settings loadbalancer.Settings) {
		f := startWith(t, settings, weighted("a", 1), weighted("b", 6))
		wantCounts(t, f.countKeyed(21_000), map[string]int{"a": 3000, "b": 18_000}, 0.1)
		f.list(weighted("a", 6), weighted("b", 1))
		wantCounts(t, f.countKeyed(21_000), map[string]int{"a": 18_000, "b": 3000}, 0.1)
	})
}

func TestDefaultFollowsWeightsUnderConcurrency(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startWith(t, loadbalancer.Settings{}, weighted("a", 1), weighted("b", 6))
		counts, open := map[string]int{}, make([]*loadbalancer.Attempt, 64)
		for i := range 7000 {
			if done := open[i%len(open)]; done != nil {
				done.Report(loadbalancer.Result{})
				done.Done()
			}
			open[i%len(open)] = f.hold(t.Context())
			counts[open[i%len(open)].Endpoint().Instance().ID]++
			time.Sleep(time.Millisecond)
		}
		wantCounts(t, counts, map[string]int{"a": 1000, "b": 6000}, 0.01)
	})
}

func TestOnlyInstancesThatAreUpWithAWeightGetCalls(t *testing.T) {
	bubble(t, func(t *testing.T) {
		down := named("down")
		down.Status = registration.StatusDown
		f := startWith(t, loadbalancer.Settings{}, weighted("zero", 0), named("unset"), weighted("one", 1), down)
		wantCounts(t, f.count(100, nil), map[string]int{"unset": 50, "one": 50}, 0)

		f.list(weighted("zero", 0), weighted("one", 0), down)
		_, err := f.binding.Pick(t.Context(), read)
		want := "no instance of inventory takes calls: 1 left out by status DOWN, 2 left out by weight 0"
		if !errors.Is(err, loadbalancer.ErrNoInstances) || err.Error() != want {
			t.Errorf("error = %v", err)
		}
	})
}

func TestLeastRequestsAvoidsOpenStreams(t *testing.T) {
	f := startWith(t, loadbalancer.Settings{Strategy: loadbalancer.LeastRequests}, named("a"), named("b"))
	open := f.hold(preferring("a"))
	open.Report(loadbalancer.Result{})
	wantCounts(t, f.count(100, nil), map[string]int{"b": 100}, 0)
	open.Done()
	wantCounts(t, f.count(100, nil), map[string]int{"a": 50, "b": 50}, 0)
}

func TestPeakEWMAAvoidsAPeakUntilItFades(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startWith(t, loadbalancer.Settings{Strategy: loadbalancer.PeakEWMA}, named("a"), named("b"))
		for id, took := range map[string]time.Duration{"a": 200 * time.Millisecond, "b": time.Millisecond} {
			attempt := f.hold(preferring(id))
			time.Sleep(took)
			attempt.Report(loadbalancer.Result{})
			attempt.Done()
		}
		wantCounts(t, f.count(100, nil), map[string]int{"b": 100}, 0)
		time.Sleep(2 * time.Minute)
		wantCounts(t, f.count(100, nil), map[string]int{"a": 50, "b": 50}, 0)
	})
}

func TestFailingFastAttractsNothing(t *testing.T) {
	eachSpreadingStrategy(t, func(t *testing.T, settings loadbalancer.Settings) {
		settings.Ejection.Failures = new(0)
		f := startWith(t, settings, named("broken"), named("good"))
		failed := 0
		for range 2000 {
			attempt := f.hold(t.Context())
			if attempt.Endpoint().Instance().ID == "broken" {
				failed++
				attempt.Report(loadbalancer.Result{Outcome: loadbalancer.Faulted})
				attempt.Done()
			} else {
				time.AfterFunc(50*time.Millisecond, func() {
					attempt.Report(loadbalancer.Result{})
					attempt.Done()
				})
			}
			time.Sleep(time.Millisecond)
		}
		if time.Sleep(time.Second); failed > 1120 {
			t.Errorf("it got %d calls of 2000", failed)
		}
	})
}

func TestHashKeyFromHeaderCookieOrContext(t *testing.T) {
	f := startWith(t, loadbalancer.Settings{
		Strategy: loadbalancer.ConsistentHash, Hash: loadbalancer.HashConfig{Header: "x-user", Cookie: "user"},
	}, numbered(50)...)
	for key, owner := range f.owners(20) {
		for _, header := range []routing.Header{
			routing.HTTPHeader(http.Header{"X-User": {strconv.Itoa(key)}, "Cookie": {"user=other"}}),
			routing.HTTPHeader(http.Header{"Cookie": {"a=b; user=" + strconv.Itoa(key)}}),
			routing.GRPCHeader(map[string][]string{"x-user": {strconv.Itoa(key)}}),
		} {
			attempt, err := f.binding.Pick(t.Context(), loadbalancer.Call{Call: routing.Call{Service: service, Header: header}})
			if err != nil || attempt.Endpoint().Instance().ID != owner {
				t.Fatalf("key %d in %v did not go to %s: %v", key, header, owner, err)
			}
			attempt.Done()
		}
	}
}

func TestHotKeyOverflowsUnlessUnbounded(t *testing.T) {
	for maxLoad, want := range map[float64]int{1.5: 300*15/100 + 9, 0: 300} {
		f := startWith(t, loadbalancer.Settings{Strategy: loadbalancer.ConsistentHash, Hash: loadbalancer.HashConfig{MaxLoad: &maxLoad}}, numbered(10)...)
		most := 0
		for range 300 {
			most = max(most, f.hold(loadbalancer.WithHashKey(t.Context(), "hot")).Endpoint().InFlight())
		}
		if most > want || most < want-3 {
			t.Errorf("max_load %v: the busiest has %d calls, want %d", maxLoad, most, want)
		}
	}
}

func TestSameInstanceUntilItFails(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startWith(t, loadbalancer.Settings{Strategy: loadbalancer.SameInstance}, numbered(3)...)
		first := f.pick(t.Context(), nil)
		f.list(numbered(30)...)
		wantCounts(t, f.count(50, nil), map[string]int{first: 50}, 0)
		f.pick(t.Context(), map[string]loadbalancer.Outcome{first: loadbalancer.Unreachable})
		second := f.pick(t.Context(), nil)
		time.Sleep(time.Minute)
		if wantCounts(t, f.count(50, nil), map[string]int{second: 50}, 0); second == first {
			t.Error("it kept to an instance that is down")
		}
	})
}

func TestOwnStrategyAndFilter(t *testing.T) {
	index := 0
	f := start(t, loadbalancer.Config{Defaults: loadbalancer.Settings{Strategy: "mine"}}, loadbalancer.Options{
		Strategies: map[string]loadbalancer.Strategy{"mine": func([]loadbalancer.Candidate) loadbalancer.Picker {
			return func(context.Context, routing.Call) int { return index }
		}},
		Filters: []loadbalancer.Filter{{Name: "no spot", Keep: func(_ string, i registration.Instance) bool { return i.Metadata["spot"] == "" }}},
	}, named("a", "spot=true"), named("b"), named("c"))
	wantCounts(t, f.count(10, nil), map[string]int{"b": 10}, 0)
	index = 7
	wantCounts(t, f.count(10, nil), map[string]int{"b": 5, "c": 5}, 0)
	if hidden := f.view("a").Hidden; !strings.Contains(hidden, "no spot") {
		t.Errorf("hidden = %q", hidden)
	}
}
