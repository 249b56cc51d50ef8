package loadbalancer_test

import (
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registration"
)

// drill runs a test for reads and for writes, on three instances with default
// settings, at 500 calls a second with a deadline of one second.
func drill(t *testing.T, lasting time.Duration, test func(t *testing.T, f *fleet, load traffic)) {
	t.Parallel()
	for _, method := range []string{"GET", "POST"} {
		t.Run(method, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				f := startFleet(t, loadbalancer.Settings{}, 3)
				for _, m := range f.members {
					m.behave(sleeps(700 * time.Microsecond))
				}
				test(t, f, traffic{method, 500, lasting, time.Second})
			})
		})
	}
}

func (r tally) check(t *testing.T, load traffic, writesLost int) {
	t.Helper()
	t.Logf("%d calls, %d lost, %d ran twice, p99 %v", r.calls, r.lost, r.twice, r.p99())
	if load.method == "GET" && r.lost > 0 || load.method == "POST" && (r.lost > writesLost || r.twice > 0) {
		t.Errorf("%d lost, %d ran twice", r.lost, r.twice)
	}
}

func (r tally) p99() time.Duration { return slices.Sorted(slices.Values(r.times))[len(r.times)*99/100] }

func leaving(m *member) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(registration.HeaderLeaving, m.LeavingMark())
		w.Header().Set("Connection", "close")
	}
}

// The registry shows none of it, so each instance comes back under a record that never changed.
func TestRollingRestartInPlace(t *testing.T) {
	drill(t, 7*time.Second, func(t *testing.T, f *fleet, load traffic) {
		f.drive(load, func() {
			for _, m := range f.members {
				time.Sleep(301 * time.Millisecond)
				m.behave(leaving(m))
				time.Sleep(200 * time.Millisecond)
				m.kill()
				time.Sleep(200 * time.Millisecond)
				m.behave(says("ok"))
				m.start()
			}
		}).check(t, load, 0)
		for _, m := range f.members {
			f.wantState(m.ID, loadbalancer.Healthy)
		}
	})
}

func TestOneIsKilled(t *testing.T) {
	drill(t, 3*time.Second, func(t *testing.T, f *fleet, load traffic) {
		const accepted = 4 // in 20 ms
		for _, m := range f.members {
			m.behave(sleeps(20 * time.Millisecond))
		}
		f.drive(load, after(1001*time.Millisecond, f.members[0].kill)).check(t, load, accepted)
		f.wantState(f.members[0].ID, loadbalancer.Down)
		f.members[0].start()
		time.Sleep(5 * time.Second)
		f.wantState(f.members[0].ID, loadbalancer.Healthy)
	})
}

func TestOneFreezes(t *testing.T) {
	drill(t, 4*time.Second, func(t *testing.T, f *fleet, load traffic) {
		frozen := f.members[0]
		result := f.drive(load, after(time.Second, frozen.freeze))
		result.check(t, load, 10)
		f.wantState(frozen.ID, loadbalancer.Frozen)
		before := frozen.calls.Load()
		frozen.thaw()
		time.Sleep(5 * time.Second)
		if backlog := frozen.calls.Load() - before; backlog > 10 {
			t.Errorf("%d calls waited on the frozen instance", backlog)
		}
		f.wantState(frozen.ID, loadbalancer.Healthy)
	})
}

func TestOneAnswers503(t *testing.T) {
	drill(t, 10*time.Second, func(t *testing.T, f *fleet, load traffic) {
		f.members[0].behave(answers(503))
		f.drive(load, func() {}).check(t, load, 10)
		if reached := f.members[0].calls.Load(); reached > 10 {
			t.Errorf("%d calls reached it", reached)
		}
	})
}

func TestOneTurnsSlow(t *testing.T) {
	drill(t, 8*time.Second, func(t *testing.T, f *fleet, load traffic) {
		slow := f.members[0]
		result := f.drive(load, after(time.Second, func() { slow.behave(sleeps(200 * time.Millisecond)) }))
		if result.check(t, load, 0); result.p99() >= 20*time.Millisecond || result.twice > 0 {
			t.Errorf("p99 is %v, and %d ran twice", result.p99(), result.twice)
		}
		slow.behave(says("ok"))
		before := slow.calls.Load()
		load.lasting = 4 * time.Second
		if f.drive(load, func() {}); slow.calls.Load()-before < 150 {
			t.Errorf("it got %d calls after it was quick again", slow.calls.Load()-before)
		}
	})
}

func TestAllAnswer503(t *testing.T) {
	drill(t, 2*time.Second, func(t *testing.T, f *fleet, load traffic) {
		for _, m := range f.members {
			m.behave(answers(503))
		}
		result, received := f.drive(load, func() {}), 0
		for _, m := range f.members {
			received += int(m.calls.Load())
		}
		t.Logf("%d calls, %d received", result.calls, received)
		if received < result.calls || received > result.calls*12/10 {
			t.Errorf("%d calls, and the instances received %d", result.calls, received)
		}
		if _, err := get(f.client, "http://inventory/"); err == nil || err.Error() != "status 503" {
			t.Errorf("the caller got %v", err)
		}
	})
}

func TestRetriesOfAnOverloadedServiceStayWithinTheBudget(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startFleet(t, loadbalancer.Settings{}, 3)
		draw, received := seeded(), 0
		for _, m := range f.members {
			m.behave(func(w http.ResponseWriter, _ *http.Request) {
				if time.Sleep(20 * time.Millisecond); draw((*rand.Rand).Float64) < 0.6 {
					w.WriteHeader(503)
				}
			})
		}
		result := f.drive(traffic{"GET", 500, 6 * time.Second, time.Second}, func() {})
		for _, m := range f.members {
			received += int(m.calls.Load())
		}
		if t.Logf("%d calls, %d received", result.calls, received); received > result.calls*12/10 {
			t.Errorf("%d calls, and the instances received %d", result.calls, received)
		}
	})
}

func seeded() func(func(*rand.Rand) float64) float64 {
	var mu sync.Mutex
	source := rand.New(rand.NewPCG(1, 2))
	return func(draw func(*rand.Rand) float64) float64 {
		mu.Lock()
		defer mu.Unlock()
		return draw(source)
	}
}

// Latency has a median of 50 ms with 1% at 2 s, and each instance pauses for 100 ms now and then.
func TestNothingIsDoneWhenNothingIsWrong(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startFleet(t, loadbalancer.Settings{}, 3)
		draw := seeded()
		for _, m := range f.members {
			m.behave(func(http.ResponseWriter, *http.Request) {
				took := time.Duration(50e6 * math.Exp(draw((*rand.Rand).NormFloat64)/2))
				if draw((*rand.Rand).Float64) < 0.01 {
					took = 2 * time.Second
				}
				time.Sleep(took)
			})
		}
		result := f.drive(traffic{"GET", 500, 10 * time.Second, 0}, func() {
			for i := range 12 {
				time.Sleep(700 * time.Millisecond)
				f.members[i%3].freeze()
				time.Sleep(100 * time.Millisecond)
				f.wantState(f.members[i%3].ID, loadbalancer.Healthy)
				f.members[i%3].thaw()
			}
		})
		got, want := map[string]int{}, map[string]int{}
		for _, m := range f.members {
			got[m.ID], want[m.ID] = int(m.calls.Load()), result.calls/3
		}
		t.Logf("shares %v, %d probes", got, f.probes.Load())
		if wantCounts(t, got, want, 0.05); result.lost > 0 || result.twice > 0 {
			t.Errorf("%d lost, %d sent twice", result.lost, result.twice)
		}
	})
}

func TestKillUnderManyCallsLosesNoReadToTheBudget(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startFleet(t, loadbalancer.Settings{}, 3)
		for _, m := range f.members {
			m.behave(sleeps(time.Second))
		}
		load := traffic{"GET", 2000, 300 * time.Millisecond, 0}
		f.drive(load, after(400*time.Millisecond, f.members[0].kill)).check(t, load, 0)
	})
}

func TestClientTimeoutIsATimeoutAndEjectsNobody(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startFleet(t, loadbalancer.Settings{}, 2)
		f.client.Timeout = time.Second
		for _, m := range f.members {
			m.behave(sleeps(2 * time.Second))
		}
		for range 40 {
			if _, err := get(f.client, "http://inventory/"); !os.IsTimeout(err) {
				t.Fatalf("error = %v", err)
			}
		}
		for _, m := range f.members {
			if f.wantState(m.ID, loadbalancer.Healthy); m.calls.Load() != 20 {
				t.Errorf("%s got %d calls", m.ID, m.calls.Load())
			}
		}
	})
}
