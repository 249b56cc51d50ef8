package registry_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

const longestBackoff = 2500 * time.Millisecond

func TestRemovalIsAFact(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(pay('b'), pay('a'))
		client, _ := connect(t, s, registry.Options{})
		v := watch(t, client)
		v.is("ab")
		b := v.latest.Shared()[1]
		s.remove(pay('a'))
		v.is("b")
		equal(t, "the unchanged instance's pointer", v.latest.Shared()[0], b)

		s.add(pay('b'))
		equal(t, "updates for a repeat", len(v.updates), 0)
		s.remove(pay('b'))
		v.is("")
	})
}

func TestOutageThenWipe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(pay('a'), pay('b'), pay('c'), pay('d'))
		client, log := connect(t, s, registry.Options{})
		v := watch(t, client)
		v.is("abcd")

		s.fail(errDown)
		time.Sleep(time.Hour)
		v.is("abcd (error)")
		instances, err := client.Instances(t.Context(), "pay")
		equal(t, "Instances in an outage", ids(instances), "abcd")
		must(t, err)
		equal(t, "log lines in an hour", strings.Count(log.String(), "\n"), 1)
		s.locked(func() { equal(t, "more than a try a second", s.watches > 3600, false) })

		s.restartWith(pay('a'))
		time.Sleep(longestBackoff)
		v.is("ab?c?d? (stale)")

		renamed := pay('c')
		renamed.ID = "x"
		s.add(pay('b'))
		s.add(renamed)
		v.is("abd?x (stale)")
		s.remove(pay('b'))
		v.is("ad?x (stale)")

		time.Sleep(50 * time.Second)
		s.fail(errDown) // The grace period must not run out while d cannot register.
		time.Sleep(time.Hour)
		v.is("ad?x (error)")
		s.fail(nil)
		time.Sleep(time.Minute + longestBackoff)
		v.is("ax")
	})
}

func TestHalfFilledTwiceInARow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(pay('a'), pay('b'), pay('c'))
		client, _ := connect(t, s, registry.Options{})
		v := watch(t, client)
		v.is("abc")
		s.restartWith(pay('a'))
		time.Sleep(50 * time.Second)
		v.is("ab?c? (stale)")
		s.restartWith(pay('b'))
		time.Sleep(50 * time.Second)
		v.is("a?bc? (stale)")
		s.add(pay('a'))
		time.Sleep(10*time.Second + longestBackoff)
		v.is("ab")
	})
}

func TestNoListIsAnErrorAndNeverEmpty(t *testing.T) {
	for _, fault := range []error{denied(), errDown, errSilent} {
		synctest.Test(t, func(t *testing.T) {
			s := newServer(pay('a'))
			s.fail(fault)
			client, _ := connect(t, s, registry.Options{Name: "fake://host"})
			_, err := client.Instances(t.Context(), "pay")
			if err == nil || !strings.Contains(err.Error(), "fake://host") || errors.Is(err, registry.ErrDenied) != errors.Is(fault, registry.ErrDenied) {
				t.Errorf("%v gave %v", fault, err)
			}
			s.fail(nil)
			time.Sleep(15 * time.Second)
			watch(t, client).is("a")
		})
	}
}

func TestOneWatchIsSharedAndEndsWhenUnused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(pay('a'))
		client, _ := connect(t, s, registry.Options{})
		open := func() (n int) {
			synctest.Wait()
			s.locked(func() { n = len(s.sinks) })
			return n
		}
		ctx, cancel := context.WithCancel(t.Context())
		for range 300 {
			_, err := client.Watch(ctx, registry.InGroup("IGNORED", "pay"))
			must(t, err)
		}
		equal(t, "streams for 300 watchers", open(), 1)
		cancel()
		equal(t, "streams when unused", open(), 0)

		for range 10 {
			_, err := client.Instances(t.Context(), "pay")
			must(t, err)
			time.Sleep(50 * time.Second)
		}
		equal(t, "streams ever opened", s.watches, 2)
		time.Sleep(11 * time.Second)
		equal(t, "streams after lingering", open(), 0)
	})
}

func TestDriverWithoutAWatchIsPolled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(pay('a'))
		client, _ := connect(t, struct{ registry.Driver }{s}, registry.Options{})
		v := watch(t, client)
		v.is("a")
		s.add(pay('b'))
		time.Sleep(5 * time.Second)
		v.is("ab")
		s.fail(errDown)
		time.Sleep(5 * time.Second)
		v.is("ab (error)")
		if err := client.Register(t.Context(), pay('c')); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("registering on a read-only backend gave %v", err)
		}
	})
}

func TestUnusableRecordHidesOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		portless, marked := pay('b'), pay('c')
		portless.Port, marked.Host = 0, "evil/<b>"
		client, _ := connect(t, newServer(pay('a'), portless, marked), registry.Options{})
		watch(t, client).is("a")
	})
}

func TestTransform(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(pay('a'), pay('b'))
		client, _ := connect(t, s, registry.Options{})
		edits := 0
		v := watch(t, registry.Transform(client, func(instance *registration.Instance) bool {
			edits++
			instance.Host = "public.example"
			return instance.ID != "b"
		}))
		v.is("a")
		s.add(pay('c'))
		v.is("ac")
		equal(t, "host", v.latest.Shared()[0].Host, "public.example")
		equal(t, "edits", edits, 3)

		must(t, client.Close(t.Context()))
		if _, open := <-v.updates; open {
			t.Error("the view outlived its source")
		}
	})
}
