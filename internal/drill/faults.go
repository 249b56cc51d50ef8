package drill

import (
	"math/rand/v2"
	"testing"
	"time"
)

// RollingRestart stops and starts the three instances in turn, each as soon as the one
// before has started. The second comes back on other ports, the rest on their own.
func RollingRestart(t testing.TB, setup Setup, registry Registry) Report {
	s := begin(t, setup, registry.URL)
	for index, i := range s.fleet {
		s.note("restarting %v", i.spec.Listen)
		if index == 1 {
			s.replace(index, registry.URL)
		} else {
			i.stop()
			i.start()
		}
	}
	s.awaitServing(s.fleet...)
	time.Sleep(settle)
	return s.finish()
}

// Kill kills one instance.
func Kill(t testing.TB, setup Setup, registry Registry) Report {
	s := begin(t, setup, registry.URL)
	s.note("killing %v", s.fleet[0].spec.Listen)
	s.fleet[0].kill()
	killed := time.Now()
	time.Sleep(s.Hold)
	report := s.finish()
	report.Killed = killed
	return report
}

// Freeze stops one process. It is thawed only when every call has ended, so that it
// answers none in time, and then runs whatever it was sent.
func Freeze(t testing.TB, setup Setup, registry Registry) Report {
	s := begin(t, setup, registry.URL)
	s.note("freezing %v", s.fleet[0].spec.Listen)
	s.fleet[0].process.Pause()
	time.Sleep(s.Hold)
	s.stopTraffic()
	s.fleet[0].process.Resume()
	return s.finish()
}

// Refuse makes one instance answer 503.
func Refuse(t testing.TB, setup Setup, registry Registry) Report {
	return misbehave(t, setup, registry, Refusing)
}

// Slowdown makes one instance 200 ms slow.
func Slowdown(t testing.TB, setup Setup, registry Registry) Report {
	return misbehave(t, setup, registry, Slow)
}

func misbehave(t testing.TB, setup Setup, registry Registry, fault Fault) Report {
	s := begin(t, setup, registry.URL)
	s.note("%v turns %s", s.fleet[0].spec.Listen, fault)
	s.fleet[0].set(fault)
	s.tally.startTiming()
	time.Sleep(s.Hold)
	return s.finish()
}

// AllRefuse makes all three instances answer 503, from the first call on.
func AllRefuse(t testing.TB, setup Setup, registry Registry) Report {
	s := beginWith(t, setup, registry, Refusing)
	time.Sleep(s.Hold)
	return s.finish()
}

// NothingWrong runs three healthy instances with [Realistic] latency, and about once
// a second stops one of them for 100 ms. Give it a long deadline.
func NothingWrong(t testing.TB, setup Setup, registry Registry) Report {
	s := beginWith(t, setup, registry, Realistic)
	random := rand.New(rand.NewPCG(1, 1))
	for end := time.Now().Add(s.Hold); time.Now().Before(end); {
		time.Sleep(time.Duration(random.Int64N(int64(2 * time.Second))))
		process := s.fleet[random.IntN(fleetSize)].process
		process.Pause()
		time.Sleep(100 * time.Millisecond)
		process.Resume()
	}
	return s.finish()
}

func beginWith(t testing.TB, setup Setup, registry Registry, fault Fault) *scene {
	s := newScene(t, setup, registry.URL)
	for _, i := range s.fleet {
		i.set(fault)
	}
	s.call(CallerSpec{Registries: []string{registry.URL}})
	return s
}
