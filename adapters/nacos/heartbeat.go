package nacos

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/connection"
)

const (
	heartbeatInterval = 2 * time.Second
	// wakingTimeout is for a server that has just come out of a silence, with much to catch up on.
	wakingTimeout = 5 * time.Second
)

// keepChecking returns why the session no longer works. A patient one is kept through a silence.
func (s *session) keepChecking(patient bool) error {
	for {
		err := registry.Every(s.life, heartbeatInterval, s.ping)
		if !patient || refusalOf(err).code != 0 || !s.wasOnlySlow() {
			return err
		}
	}
}

// wasOnlySlow waits until a silent server takes a new connection, and reports whether
// the old one then works too. Closed any sooner, its instances would be the first
// thing that the server removes when it wakes.
func (s *session) wasOnlySlow() bool {
	witness := connection.NewLink([]string{s.server.http}, s.dialer.connect(false))
	defer witness.Close()
	for s.life.Err() == nil {
		if _, err := witness.Get(s.life); err == nil {
			ctx, cancel := context.WithTimeout(s.life, wakingTimeout)
			defer cancel()
			return s.ping(ctx) == nil
		}
	}
	return false
}
