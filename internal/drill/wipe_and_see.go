package drill

import (
	"testing"
	"time"
)

// WipeAndSee is [Wipe] for a subject that may never recover. It stops the registry for the hold,
// starts it empty, goes on for the given time, and also returns how many instances are listed then.
func WipeAndSee(t testing.TB, setup Setup, registry Registry, after time.Duration) (Report, int) {
	s := begin(t, setup, registry.URL)
	registry.Server.Stop()
	time.Sleep(s.Hold)
	registry.Server.Wipe()
	time.Sleep(after)
	listed, err := s.Subject.Listed(t.Context(), registry.URL)
	must(t, err)
	return s.finish(), listed
}
