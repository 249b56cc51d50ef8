package phi_test

import (
	"math"
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters/gossip/internal/phi"
)

const ms = time.Millisecond

// The numbers are those of Cassandra's ArrivalWindowTest.
func TestCassandraVector(t *testing.T) {
	w := phi.NewWindow(4, 2*time.Second, 2*time.Second, 111*ms)
	for _, at := range []time.Duration{222 * ms, 333 * ms, 444 * ms, 555 * ms} {
		w.Beat(at)
	}
	for at, want := range map[time.Duration]float64{666 * ms: 0.4342, 3000 * ms: 9.566} {
		if got := w.Phi(at); math.Abs(got-want) > 0.001 {
			t.Errorf("phi at %s is %.4f, want %.4f", at, got, want)
		}
	}
}

func TestLongGapDoesNotRaiseTheMean(t *testing.T) {
	w := phi.NewWindow(4, 100*ms, 2*time.Second, 0)
	w.Beat(time.Minute)
	if got := w.Phi(time.Minute + 100*ms); math.Abs(got-1/math.Ln10) > 0.001 {
		t.Errorf("phi after one usual interval is %.4f", got)
	}
}

func TestExcuseEndsTheSilenceButIsNoHeartbeat(t *testing.T) {
	w := phi.NewWindow(1, 100*ms, 2*time.Second, 0)
	w.Excuse(99 * ms)
	if got := w.Phi(99 * ms); got != 0 {
		t.Errorf("phi at the excuse is %.4f", got)
	}
	w.Beat(100 * ms)
	if got := w.Phi(200 * ms); math.Abs(got-1/math.Ln10) > 0.001 {
		t.Errorf("phi after one usual interval is %.4f", got)
	}
}
