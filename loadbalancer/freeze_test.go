package loadbalancer_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/rollcall/rollcall/loadbalancer"
)

func TestLongPollsAreNotAFreeze(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startFleet(t, loadbalancer.Settings{}, 3)
		for _, m := range f.members {
			m.behave(sleeps(30 * time.Second))
		}
		result := f.drive(traffic{"GET", 10, time.Second, 0}, func() {})
		if probes := f.probes.Load(); result.lost > 0 || result.twice > 0 || probes == 0 || probes > 3*30 {
			t.Errorf("%d lost, %d sent twice, %d probes", result.lost, result.twice, probes)
		}
	})
}

func TestReadThatAStoppingServerIsFinishingIsNotRaced(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startFleet(t, loadbalancer.Settings{}, 2)
		stopping := f.members[0]
		stopping.behave(sleeps(5 * time.Second))
		time.AfterFunc(time.Second, stopping.shutDown)
		if _, err := send(f.client, request(preferring(stopping.ID), "GET", "http://inventory/", nil)); err != nil || f.members[1].calls.Load() > 0 {
			t.Errorf("the sibling got %d calls, error %v", f.members[1].calls.Load(), err)
		}
		f.wantState(stopping.ID, loadbalancer.Down)
	})
}

func TestReadsSurviveFreezesWithAnyStrategyAndAtAnyRate(t *testing.T) {
	for name, c := range map[string]struct {
		strategy          string
		perSecond, frozen int
	}{
		"round robin":  {loadbalancer.RoundRobin, 500, 1},
		"few calls":    {loadbalancer.Adaptive, 2, 1},
		"two of three": {loadbalancer.Adaptive, 500, 2},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				f := startFleet(t, loadbalancer.Settings{Strategy: c.strategy}, 3)
				load := traffic{"GET", c.perSecond, 3 * time.Second, time.Second}
				f.drive(load, after(time.Second, func() {
					for _, m := range f.members[:c.frozen] {
						m.freeze()
					}
				})).check(t, load, 0)
			})
		})
	}
}

func TestStuckReadStillWinsIfItsInstanceThaws(t *testing.T) {
	for name, sibling := range map[string]http.HandlerFunc{"slower": sleeps(10 * time.Second), "failing": answers(503)} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				f := startFleet(t, loadbalancer.Settings{}, 2)
				f.members[0].freeze()
				f.members[1].behave(sibling)
				time.AfterFunc(time.Second, f.members[0].thaw)
				body, err := send(f.client, request(preferring(f.members[0].ID), "GET", "http://inventory/", nil))
				if body != "ok" || f.members[1].calls.Load() != 1 {
					t.Errorf("got %q, error %v; the sibling got %d calls", body, err, f.members[1].calls.Load())
				}
				f.wantNoneInFlight()
			})
		})
	}
}

func TestReadWithNoAnswerGoesToAFailingSibling(t *testing.T) {
	for name, fault := range map[string]func(*member){"killed": (*member).kill, "frozen": (*member).freeze} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				f := startFleet(t, loadbalancer.Settings{Ejection: loadbalancer.EjectionConfig{Time: time.Hour}}, 2)
				ejected, last := f.members[0], f.members[1]
				ejected.behave(answers(http.StatusInternalServerError))
				f.drive(traffic{"GET", 20, time.Second, 0}, func() {})
				f.wantState(ejected.ID, loadbalancer.Failing)
				ejected.behave(says("ok"))
				last.behave(sleeps(100 * time.Millisecond))
				f.client.CloseIdleConnections() // On a reused one, net/http would try again by itself.
				load := traffic{"GET", 1, time.Second, time.Second}
				f.drive(load, after(10*time.Millisecond, func() { fault(last) })).check(t, load, 0)
			})
		})
	}
}

// Those in flight are lost with it, and then as many more as it takes to look busy or halted.
// A halt shows after the tick of the last answer and at most three more, of 20 ms each.
func TestOneFreezesUnderLongerWrites(t *testing.T) {
	const halt, betweenCalls = 4 * 20 * time.Millisecond, 6 * time.Millisecond
	for _, took := range []time.Duration{20 * time.Millisecond, 50 * time.Millisecond} {
		most := int((took+halt)/betweenCalls) + 1
		t.Run(took.String(), func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				f := startFleet(t, loadbalancer.Settings{}, 3)
				for _, m := range f.members {
					m.behave(sleeps(took))
				}
				load := traffic{"POST", 500, 2 * time.Second, time.Second}
				f.drive(load, after(time.Second, f.members[0].freeze)).check(t, load, most)
			})
		})
	}
}
