//go:build spring

package spring_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/registration"
)

// awaitExpiry waits until Spring has dropped any list that it holds now, or is loading.
func awaitExpiry() { time.Sleep(springCache + 3*time.Second) }

func (c callers) notReady(t *testing.T) {
	var failing atomic.Bool
	c.startGo(t, goSpec{service: "unready", name: "steady"})
	c.startGo(t, goSpec{service: "unready", name: "ailing"}, rollcall.ReadyWhen(func(context.Context) error {
		if failing.Load() {
			return errors.New("the database is away")
		}
		return nil
	}))
	routes := c.routes(t, "unready", 2)
	for _, r := range routes {
		r.awaitAnswerFrom(t, "ailing")
	}

	failing.Store(true)
	c.routes(t, "unready", 1)
	awaitExpiry()
	for _, r := range routes {
		if shares := r.shares(t, 10, nil); shares["ailing"] > 0 {
			t.Errorf("through %s, calls went to %v", r.name, shares)
		}
	}

	failing.Store(false)
	for _, r := range routes {
		r.awaitAnswerFrom(t, "ailing")
	}
}

// outOfService takes a Go and a Java instance of one service out, and compares them.
func (c callers) outOfService(t *testing.T) {
	steady := c.startGo(t, goSpec{service: "mixed", name: "steady"})
	resting := c.startGo(t, goSpec{service: "mixed", name: "go"})
	c.servlet.awaitList(t, "mixed", 3)
	c.tuned.awaitList(t, "mixed", 3)
	byDefault := c.servlet.route("template", "mixed")
	byDefault.awaitAnswerFrom(t, "go")
	byDefault.awaitAnswerFrom(t, "java")

	must(t, resting.node.Auto().SetStatus(t.Context(), registration.StatusOutOfService))
	c.takeOutOfService(t, c.tuned)
	steady.awaitUp(t, "mixed", 1)
	c.tuned.awaitList(t, "mixed", 1) // On Consul, by query-passing.
	if !c.onConsul() {
		c.servlet.awaitList(t, "mixed", 1)
	}
	awaitExpiry()

	want := 0
	if c.onConsul() {
		want = 10 // Spring gives an instance in maintenance a full share.
	}
	shares := byDefault.shares(t, 30, nil)
	for _, name := range []string{"go", "java"} {
		if got := shares[name]; got > want*12/10 || got < want*8/10 {
			t.Errorf("calls went to %v, want %d at %s", shares, want, name)
		}
	}

	must(t, resting.node.Auto().SetStatus(t.Context(), registration.StatusUp))
	c.tuned.awaitList(t, "mixed", 2)
}
