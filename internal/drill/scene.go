package drill

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	fleetSize = 3
	// patience bounds every wait. It is no target, and allows for a busy machine.
	patience     = 90 * time.Second
	pollInterval = 50 * time.Millisecond
	maxPollPause = 250 * time.Millisecond
	// settle is how long traffic runs undisturbed, before a fault and after it.
	settle = time.Second
)

// scene is one run of a drill: a fleet, its callers, and what came of their calls.
type scene struct {
	Setup
	t           testing.TB
	fleet       []*instance
	everStarted []*instance
	traffic     []*traffic
	tally       tally
}

// newScene starts three instances and waits until they are listed.
func newScene(t testing.TB, setup Setup, registries ...string) *scene {
	s := &scene{Setup: setup, t: t}
	for range fleetSize {
		s.add(registries...)
	}
	s.awaitListed(fleetSize, registries...)
	return s
}

// begin is newScene with one caller, whose calls have reached every instance.
func begin(t testing.TB, setup Setup, registry string) *scene {
	s := newScene(t, setup, registry)
	s.call(CallerSpec{Registries: []string{registry}})
	s.awaitServing(s.fleet...)
	time.Sleep(settle)
	return s
}

func (s *scene) add(registries ...string) *instance {
	added := s.launch(ServerSpec{Registries: registries, Version: "1"}, false)
	s.fleet = append(s.fleet, added)
	return added
}

// replace stops an instance, and starts one on other ports in its place.
func (s *scene) replace(index int, registries ...string) {
	s.fleet[index].stop()
	s.fleet[index] = s.launch(ServerSpec{Registries: registries, Version: "1"}, false)
}

// note puts a step in the log, beside the caller's own lines.
func (s *scene) note(format string, args ...any) {
	s.t.Helper()
	s.t.Logf("%s %s", time.Now().Format(clock), fmt.Sprintf(format, args...))
}

const clock = "15:04:05.000"

// await polls until check passes.
func (s *scene) await(check func(context.Context) error) {
	s.t.Helper()
	for end := time.Now().Add(patience); ; {
		began := time.Now()
		ctx, cancel := context.WithTimeout(s.t.Context(), patience/6)
		err := check(ctx)
		cancel()
		if err == nil {
			return
		}
		if time.Now().After(end) {
			s.t.Fatalf("drill: after %s: %v", patience, err)
		}
		time.Sleep(pollInterval + min(4*time.Since(began), maxPollPause)) // A costly check must not starve what it waits for.
	}
}

func (s *scene) awaitListed(want int, registries ...string) {
	s.t.Helper()
	for _, registry := range registries {
		s.await(func(ctx context.Context) error {
			listed, err := s.Subject.Listed(ctx, registry)
			if err == nil && listed != want {
				err = fmt.Errorf("%s lists %d instances, not %d", registry, listed, want)
			}
			return err
		})
	}
}

// awaitServing waits until a new call has reached each instance over each protocol.
func (s *scene) awaitServing(instances ...*instance) {
	s.t.Helper()
	for _, i := range instances {
		for _, protocol := range s.Protocols {
			before := i.ledgerSize(protocol)
			s.await(func(context.Context) error {
				if i.ledgerSize(protocol) == before {
					return fmt.Errorf("no %s call reaches %s", protocol, i.spec.Listen[protocol])
				}
				return nil
			})
		}
	}
}

// stopTraffic returns when every call has ended.
func (s *scene) stopTraffic() {
	for _, traffic := range s.traffic {
		traffic.stop()
	}
}

// finish stops everything in good order, so that the ledgers hold every call that
// was still on its way, and reports.
func (s *scene) finish() Report {
	s.stopTraffic()
	var stopping sync.WaitGroup
	for _, i := range s.fleet {
		if i.running {
			stopping.Go(i.stop)
		}
	}
	stopping.Wait()

	var ledgers [][]entry
	for _, i := range s.everStarted {
		entries, err := readLedgers(i.spec)
		must(s.t, err)
		ledgers = append(ledgers, entries)
		if output := i.process.Output(); strings.Contains(output, "DATA RACE") || strings.Contains(output, "panic") {
			s.t.Errorf("a server raced or panicked:\n%s", output)
		}
	}
	report := s.tally.report(ledgers)
	for _, traffic := range s.traffic {
		if ejector, ok := traffic.caller.(Ejector); ok {
			report.Ejections += ejector.Ejections()
		}
		traffic.close()
	}
	return report
}
