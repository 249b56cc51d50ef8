// Package connection is for drivers that keep one connection to one of several
// servers, such as etcd, Nacos and Redis. A [Link] connects and moves on, a [Session]
// is the life of one connection, and an [Inbox] carries its news to a watch.
package connection

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registry"
)

// AnswerTimeout is how long a server may be silent before it is left. With a probe's
// interval it must stay well below a record's time to live.
const AnswerTimeout = 2500 * time.Millisecond

const (
	// connectTimeout lets logins queue after an outage. Giving up early would only add to the queue.
	connectTimeout = 15 * time.Second
	// redialPause bounds the rate of connections and logins, however many watches retry.
	redialPause = 250 * time.Millisecond
	// recoveryTime is how long after an outage other clients may still be reconnecting.
	recoveryTime = 10 * time.Second
)

// Link keeps one connection, of type C, to one of several servers. It never hides
// a break, as client libraries do: a server that was away may have lost its records.
type Link[C any] struct {
	servers []string
	connect Connect[C]
	// inUse is the server of the latest connection, of this link or of a sibling.
	inUse *atomic.Int64

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	current *attempt[C]
}

// Connect opens a connection and checks that it works, before ctx ends. The
// connection must free its resources when the session ends, as it does after an error.
// ctx allows for a slow login: an address that is silent should be given up after [AnswerTimeout].
type Connect[C any] func(ctx context.Context, session *Session, server string) (C, error)

// attempt is one round over the servers. Its other fields are set before done closes.
type attempt[C any] struct {
	done    chan struct{}
	resumes bool // an earlier attempt failed, or its session broke
	server  int
	conn    C
	session *Session
	err     error
}

// NewLink returns a link that connects at its first use.
func NewLink[C any](servers []string, connect Connect[C]) *Link[C] {
	origin := Link[C]{servers: servers, inUse: new(atomic.Int64)}
	origin.inUse.Store(rand.Int64N(int64(len(servers)))) // Spreads a fleet over the servers.
	return origin.Sibling(connect)
}

// Sibling returns a further link to the same servers, which must be closed too. Siblings
// begin on the same server, so that one reads what another has just written.
func (l *Link[C]) Sibling(connect Connect[C]) *Link[C] {
	sibling := &Link[C]{servers: l.servers, connect: connect, inUse: l.inUse}
	sibling.life, sibling.end = context.WithCancel(context.Background())
	return sibling
}

// Get returns the connection, for a driver that follows its [Session] by itself.
func (l *Link[C]) Get(ctx context.Context) (conn C, err error) {
	a, err := l.connected(ctx)
	if err != nil {
		return conn, err
	}
	return a.conn, nil
}

// Use runs use on the connection, with a context that also ends when that breaks.
func (l *Link[C]) Use(ctx context.Context, use func(context.Context, C) error) error {
	_, err := l.use(ctx, use)
	return err
}

// Do is [Link.Use] for a call that is safe to repeat: if the connection breaks,
// it runs once more, on the next server that answers.
func (l *Link[C]) Do(ctx context.Context, use func(context.Context, C) error) error {
	broke, err := l.use(ctx, use)
	if broke {
		return l.Use(ctx, use)
	}
	return err
}

// Close ends the session and waits for its goroutines.
func (l *Link[C]) Close() error {
	l.mu.Lock()
	l.end()
	l.mu.Unlock()
	l.running.Wait()
	return nil
}

func (l *Link[C]) connected(ctx context.Context) (*attempt[C], error) {
	a := l.attempt()
	if a == nil {
		return nil, registry.ErrClosed
	}
	select {
	case <-a.done:
		return a, a.err
	case <-ctx.Done():
		return nil, fmt.Errorf("no server has answered: %w", ctx.Err())
	}
}

func (l *Link[C]) use(ctx context.Context, use func(context.Context, C) error) (broke bool, err error) {
	a, err := l.connected(ctx)
	if err != nil {
		return false, err
	}
	bound, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.session.life, cancel)()
	err = use(bound, a.conn)
	if cause := context.Cause(a.session.life); err != nil && cause != nil && ctx.Err() == nil {
		return true, fmt.Errorf("%s: %w", l.servers[a.server], cause)
	}
	return false, err
}

// attempt returns the attempt that is connected or under way, and starts one if there is none.
// It returns nil after Close.
func (l *Link[C]) attempt() *attempt[C] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() != nil {
		return nil
	}
	next := &attempt[C]{done: make(chan struct{}), server: int(l.inUse.Load())}
	var pause time.Duration
	if last := l.current; last != nil {
		select {
		case <-last.done:
		default:
			return last
		}
		if last.err == nil && last.session.life.Err() == nil {
			return last
		}
		next.resumes = true
		next.server, pause = last.server+1, redialPause-time.Since(last.session.began)
	}
	l.current = next
	l.running.Go(func() {
		defer close(next.done)
		deadline.Sleep(l.life, pause) // If that has ended, connecting fails.
		next.err = l.connectToAny(next)
	})
	return next
}

// connectToAny tries each server once, starting with the one that a names.
func (l *Link[C]) connectToAny(a *attempt[C]) error {
	failures := make([]error, len(l.servers)) // in a fixed order, so that one outage reads as one error
	first := a.server
	for i := range l.servers {
		a.server = (first + i) % len(l.servers)
		a.session = &Session{running: &l.running, began: time.Now(), resumed: a.resumes}
		a.session.life, a.session.end = context.WithCancelCause(l.life)
		err := a.session.await(connectTimeout, func(ctx context.Context) (err error) {
			a.conn, err = l.connect(ctx, a.session, l.servers[a.server])
			return err
		})
		if err == nil {
			l.inUse.Store(int64(a.server))
			return nil
		}
		a.session.End(err)
		failures[a.server] = fmt.Errorf("%s: %w", l.servers[a.server], err)
		if errors.Is(err, registry.ErrDenied) {
			return failures[a.server]
		}
	}
	return errors.Join(failures...)
}
