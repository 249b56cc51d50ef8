package nacos

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rollcall/rollcall/registry"
)

const (
	heartbeatInterval = 2 * time.Second
	// dialSpacing keeps hundreds of watches, each retrying at its own pace, from flooding a server that is down.
	dialSpacing = 200 * time.Millisecond
)

// link holds at most one session, and dials when there is none and one is asked for.
type link struct {
	dialer  *dialer
	patient bool // a session is worth keeping through a silence
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	latest *attempt
}

// attempt is one dial, which all who wait meanwhile share.
type attempt struct {
	done     chan struct{} // closed once the fields below are set
	session  *session
	err      error
	finished time.Time
}

func newLink(dialer *dialer, patient bool) *link {
	l := &link{dialer: dialer, patient: patient}
	l.life, l.end = context.WithCancel(context.Background())
	return l
}

func (l *link) session(ctx context.Context) (*session, error) {
	a := l.attempt()
	select {
	case <-a.done:
		return a.session, a.err
	case <-ctx.Done():
		return nil, fmt.Errorf("no connection yet: %w", ctx.Err())
	}
}

func (l *link) attempt() *attempt {
	l.mu.Lock()
	defer l.mu.Unlock()
	var wait time.Duration
	if last := l.latest; last != nil {
		select {
		case <-last.done:
		default:
			return last
		}
		if last.err == nil && last.session.life.Err() == nil {
			return last
		}
		wait = dialSpacing - time.Since(last.finished)
	}
	next := &attempt{done: make(chan struct{})}
	l.latest = next
	l.running.Go(func() { l.run(next, wait) })
	return next
}

// run dials, and then owns the session until it ends.
func (l *link) run(a *attempt, wait time.Duration) {
	_ = pause(l.life, wait) // If that has ended, the dial fails.
	a.session, a.err = l.dialer.dial(l.life)
	a.finished = time.Now()
	close(a.done)
	if s := a.session; s != nil {
		s.fail(l.keepChecking(s))
		s.close()
	}
}

// keepChecking returns why the session no longer works.
func (l *link) keepChecking(s *session) error {
	for {
		err := registry.Every(s.life, heartbeatInterval, s.ping)
		if !l.patient || refusalOf(err).code != 0 || !l.wasOnlySlow(s) {
			return err
		}
	}
}

// wasOnlySlow waits until a silent server takes a new connection, and reports whether
// the old one then works too. Closed any sooner, its instances would be the first
// thing that the server removes when it wakes.
func (l *link) wasOnlySlow(s *session) bool {
	for pause(s.life, dialSpacing) == nil {
		if witness, err := l.dialer.dial(s.life); err == nil {
			witness.close()
			ctx, cancel := context.WithTimeout(s.life, heartbeatInterval)
			defer cancel()
			return s.ping(ctx) == nil
		}
	}
	return false
}

func (l *link) close() {
	l.end()
	l.running.Wait()
}
