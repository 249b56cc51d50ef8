package connection

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rollcall/rollcall/registry"
)

// Session is the life of one connection of a [Link].
type Session struct {
	life    context.Context
	end     context.CancelCauseFunc
	running *sync.WaitGroup
	began   time.Time
	resumed bool
}

// ErrExpiredInRecovery ends a watch that sees a record expire while [Session.Recovering].
var ErrExpiredInRecovery = errors.New("a record has expired just after an outage")

// Recovering reports whether an outage has only just ended. A record that expires now
// may have a living owner who is still reconnecting, so that is a break, not a removal.
func (s *Session) Recovering() bool { return s.resumed && time.Since(s.began) < recoveryTime }

// Context returns a context that ends with the session.
func (s *Session) Context() context.Context { return s.life }

// End breaks the connection: every use of it fails with cause.
func (s *Session) End(cause error) { s.end(cause) }

// Go runs work, which must return once the session has ended.
func (s *Session) Go(work func()) { s.running.Go(work) }

// OnEnd runs free once the session has ended.
func (s *Session) OnEnd(free func()) {
	s.Go(func() {
		<-s.life.Done()
		free()
	})
}

// Probe calls probe at about the given interval, and ends the session when it fails or hangs.
func (s *Session) Probe(interval time.Duration, probe func(context.Context) error) {
	s.Go(func() {
		s.End(registry.Every(s.life, interval, func(context.Context) error { return s.await(AnswerTimeout, probe) }))
	})
}

func (s *Session) await(patience time.Duration, call func(context.Context) error) error {
	silence := time.AfterFunc(patience, func() { s.End(fmt.Errorf("no answer in %v", patience)) })
	defer silence.Stop()
	err := call(s.life)
	if cause := context.Cause(s.life); cause != nil {
		return cause
	}
	return err
}
