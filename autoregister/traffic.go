package autoregister

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxCallers bounds the callers that a drain remembers for its log line.
const maxCallers = 10

// Traffic is the evidence that a drain goes by. Servers report each call to it,
// except health probes. HTTP servers do so through [Traffic.Middleware].
type Traffic struct {
	created     time.Time
	lastArrival atomic.Int64 // since created, plus one; zero if there was none
	open        atomic.Int64
	mark        atomic.Pointer[string] // set while leaving
	drained     context.Context        // ends with the drain
	endDrain    context.CancelFunc

	mu      sync.Mutex
	callers map[string]time.Time // while leaving: when each last called
}

func newTraffic() *Traffic {
	t := &Traffic{created: time.Now(), callers: map[string]time.Time{}}
	t.drained, t.endDrain = context.WithCancel(context.Background())
	return t
}

// Drained is closed once the drain is over. A probe that is a stream should end
// then, or the server's stop would wait for it.
func (t *Traffic) Drained() <-chan struct{} { return t.drained.Done() }

// Begin records a call that has arrived, which holds up the drain until [Traffic.End].
// For a stream that may last for ever, call End at once.
func (t *Traffic) Begin() {
	t.open.Add(1)
	t.lastArrival.Store(int64(time.Since(t.created)) + 1)
}

// End records that a call is over.
func (t *Traffic) End() { t.open.Add(-1) }

// LeavingMark returns the value for registration.HeaderLeaving, or "" unless the
// instance is leaving. If there is one, the server sends it and calls [Traffic.NoteCaller].
func (t *Traffic) LeavingMark() string {
	if mark := t.mark.Load(); mark != nil {
		return *mark
	}
	return ""
}

// NoteCaller remembers who called a leaving instance, for the log.
func (t *Traffic) NoteCaller(remoteAddr, userAgent string) {
	host, _, _ := net.SplitHostPort(remoteAddr)
	caller := fmt.Sprintf("%s %.60q", host, userAgent)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.callers[caller] = time.Now()
	if len(t.callers) > maxCallers {
		delete(t.callers, slices.MinFunc(slices.Collect(maps.Keys(t.callers)), func(a, b string) int {
			return t.callers[a].Compare(t.callers[b])
		}))
	}
}

// lastCall returns when the latest call arrived, or the zero time.
func (t *Traffic) lastCall() time.Time {
	if since := t.lastArrival.Load(); since != 0 {
		return t.created.Add(time.Duration(since - 1))
	}
	return time.Time{}
}

func (t *Traffic) callersSince(since time.Time) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.callers)), func(caller string) bool {
		return t.callers[caller].Before(since)
	})
}
