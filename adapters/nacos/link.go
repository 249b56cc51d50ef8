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

func newLink(dialer *dialer) *link {
	l := &link{dialer: dialer}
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
		s.fail(registry.Every(s.life, heartbeatInterval, s.ping))
		s.close()
	}
}

func (l *link) close() {
	l.end()
	l.running.Wait()
}
