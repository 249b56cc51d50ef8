package loadbalancer_test

import (
	"slices"
	"testing"
	"time"

	"github.com/rollcall/rollcall/loadbalancer"
)

// startZones returns a fleet whose first member is alone in the caller's zone.
func startZones(t *testing.T, took time.Duration) *fleet {
	f := startFleet(t, loadbalancer.Settings{}, 3)
	f.fixture = start(t, loadbalancer.Config{}, loadbalancer.Options{Self: named("self", "zone=a")},
		named(f.members[0].ID, "zone=a"), named(f.members[1].ID, "zone=b"), named(f.members[2].ID, "zone=c"))
	f.client = f.NewTransport(loadbalancer.TransportOptions{Dial: f.dial}).Client()
	for _, m := range f.members {
		m.behave(sleeps(took))
	}
	return f
}

func TestOnlyInstanceInTheZoneFreezes(t *testing.T) {
	for took, most := range map[time.Duration]int{700 * time.Microsecond: 10, 20 * time.Millisecond: 42} {
		t.Run(took.String(), func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				f := startZones(t, took)
				load := traffic{"POST", 500, time.Second, time.Second}
				f.drive(load, after(300*time.Millisecond, f.members[0].freeze)).check(t, load, most)
			})
		})
	}
}

func TestOnlyInstanceInTheZoneKeepsManyCallsAtOnce(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startZones(t, 50*time.Millisecond)
		f.drive(traffic{"POST", 500, time.Second, time.Second}, func() {})
		time.Sleep(time.Second)
		f.drive(traffic{"POST", 100_000, time.Millisecond, time.Second}, func() {})
		if left := f.members[1].calls.Load() + f.members[2].calls.Load(); left > 0 {
			t.Errorf("%d calls left the zone", left)
		}
	})
}

func TestExplainShowsASlowLoneInstanceLosingItsCalls(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startZones(t, time.Millisecond)
		f.members[0].behave(sleeps(200 * time.Millisecond))
		f.drive(traffic{"GET", 20, 3 * time.Second, 0}, func() {})
		explanation, err := f.ExplainFollowed(t.Context(), "http", read)
		want := []loadbalancer.Share{
			{Instance: f.members[1].ID, Addr: f.members[1].Addr(), Share: 0.5},
			{Instance: f.members[2].ID, Addr: f.members[2].Addr(), Share: 0.5},
		}
		if err != nil || !slices.Equal(explanation.Shares, want) {
			t.Errorf("shares = %v, error %v", explanation.Shares, err)
		}
	})
}
