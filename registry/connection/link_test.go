package connection_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/connection"
)

func TestRefusedLoginsAreFew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logins atomic.Int64
		link := connection.NewLink([]string{"a", "b", "c"}, func(context.Context, *connection.Session, string) (string, error) {
			logins.Add(1)
			return "", registry.ErrDenied
		})
		defer link.Close()
		var watches sync.WaitGroup
		began := time.Now()
		for n := range 500 {
			watches.Go(func() {
				time.Sleep(time.Duration(n) * 4 * time.Millisecond)
				if err := link.Use(t.Context(), nil); !errors.Is(err, registry.ErrDenied) {
					t.Errorf("got %v, want ErrDenied", err)
				}
			})
		}
		watches.Wait()
		if logins.Load() > 10 {
			t.Errorf("500 watches made %d logins in %v", logins.Load(), time.Since(began))
		}
	})
}

func TestCallMovesFromAServerThatFallsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var first string
		call := func(ctx context.Context, server string) error {
			if server == first {
				<-ctx.Done()
			}
			return ctx.Err()
		}
		var sessions []*connection.Session
		link := connection.NewLink([]string{"a", "b"}, func(_ context.Context, session *connection.Session, server string) (string, error) {
			if sessions = append(sessions, session); first == "" {
				first = server
			}
			session.Probe(time.Second, func(ctx context.Context) error { return call(ctx, server) })
			return server, nil
		})
		defer link.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
		defer cancel()
		if err := link.Do(ctx, call); err != nil {
			t.Fatal(err)
		}
		if sessions[0].Recovering() || !sessions[1].Recovering() {
			t.Error("only the second session follows an outage")
		}
		time.Sleep(10 * time.Second)
		if sessions[1].Recovering() {
			t.Error("the recovery never ends")
		}
	})
}

func TestSiblingBeginsOnTheServerInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var session *connection.Session
		connect := func(_ context.Context, s *connection.Session, server string) (string, error) {
			session = s
			return server, nil
		}
		link := connection.NewLink([]string{"a", "b", "c"}, connect)
		defer link.Close()
		visited := map[string]bool{}
		for range 3 {
			own, err := link.Get(t.Context())
			broken, sibling := session, link.Sibling(connect)
			if other, otherErr := sibling.Get(t.Context()); other != own || errors.Join(err, otherErr) != nil {
				t.Errorf("the link is on %q (%v), and its sibling on %q (%v)", own, err, other, otherErr)
			}
			sibling.Close()
			visited[own] = true
			broken.End(errors.New("broken"))
		}
		if len(visited) != 3 {
			t.Errorf("after each break the link should move on, but it used only %v", visited)
		}
	})
}
