package loadbalancer_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/loadbalancer"
)

func TestLongPollsDoNotStarveTheirInstance(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startWith(t, loadbalancer.Settings{}, named("a"), named("b"), named("c"))
		for range 20 {
			poll := f.hold(preferring("a"))
			defer poll.Done()
		}
		time.Sleep(2 * time.Second)
		wantCounts(t, f.count(300, nil), map[string]int{"a": 100, "b": 100, "c": 100}, 0)
	})
}

func TestInstanceThatAnswersNothingGetsFewCalls(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startWith(t, loadbalancer.Settings{}, named("a"), named("b"), named("c"))
		stuck := 0
		for range 3000 {
			attempt := f.hold(t.Context())
			if attempt.Endpoint().Instance().ID == "a" {
				stuck++
				t.Cleanup(attempt.Done)
				continue
			}
			attempt.Report(loadbalancer.Result{})
			attempt.Done()
			time.Sleep(10 * time.Millisecond)
		}
		if stuck > 24 {
			t.Errorf("it got %d calls in 30 s", stuck)
		}
	})
}
