package registry_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestRepairWritesTheLatestRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		client, log := connect(t, s, registry.Options{})
		instance := pay('a')
		must(t, client.Register(t.Context(), instance))
		synctest.Wait()

		s.fail(errDown)
		instance.Metadata = map[string]string{"version": "2"}
		if err := client.Register(within(t, time.Hour), instance); !errors.Is(err, errDown) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a change during an outage gave %v", err)
		}
		if _, err := client.Status(t.Context(), instance); !errors.Is(err, registry.ErrNotRegistered) || !errors.Is(err, errDown) {
			t.Errorf("the status during an outage gave %v", err)
		}

		s.restartWith()
		time.Sleep(longestBackoff)
		listed, err := client.List(t.Context(), "pay")
		if err != nil || len(listed) != 1 || !listed[0].Equal(instance) {
			t.Errorf("after the wipe: %v, %v", listed, err)
		}
		equal(t, "log lines", strings.Count(log.String(), "\n"), 2)
	})
}

func TestFailedRegisterLeavesNothingBehind(t *testing.T) {
	for fault, takes := range map[error]time.Duration{denied(): 0, errDown: time.Second, errSilent: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s := newServer()
			s.fail(fault)
			client, _ := connect(t, s, registry.Options{Name: "fake://host"})
			began := time.Now()
			err := client.Register(within(t, time.Second), pay('a'))
			if err == nil || !strings.Contains(err.Error(), "fake://host") || time.Since(began) != takes {
				t.Errorf("%v gave %v after %s", fault, err, time.Since(began))
			}
			s.fail(nil)
			time.Sleep(time.Minute)
			equal(t, "records", s.stored(), "")
		})
	}
}

func TestLateRemovalSparesTheNextRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		client, _ := connect(t, s, registry.Options{})
		must(t, client.Register(t.Context(), pay('a')))
		s.fail(errSilent)
		if err := client.Deregister(within(t, time.Second), pay('a')); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		s.fail(nil)
		must(t, client.Register(t.Context(), pay('a')))
		time.Sleep(time.Minute)
		equal(t, "records", s.stored(), "a")
	})
}

func TestStatusOutlastsDeregistering(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		client, _ := connect(t, s, registry.Options{})
		v := watch(t, client)
		must(t, client.Register(t.Context(), pay('a')))
		must(t, client.SetStatus(t.Context(), pay('a'), registration.StatusOutOfService))
		must(t, client.Deregister(t.Context(), pay('a')))
		must(t, client.Register(t.Context(), pay('a')))
		v.is("a!")
		must(t, client.SetStatus(t.Context(), pay('a'), registration.StatusUp))
		v.is("a")

		puts := s.puts
		must(t, client.Register(t.Context(), pay('a')))
		time.Sleep(time.Hour)
		equal(t, "writes of an unchanged record", s.puts, puts)
	})
}

func TestCloseEndsByItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		client, _ := connect(t, s, registry.Options{})
		must(t, client.Register(t.Context(), pay('a')))
		s.fail(errSilent)
		began := time.Now()
		if err := client.Close(within(t, time.Second)); err == nil || time.Since(began) != time.Second {
			t.Errorf("got %v after %s", err, time.Since(began))
		}
		if err := client.Register(t.Context(), pay('a')); !errors.Is(err, registry.ErrClosed) {
			t.Errorf("got %v", err)
		}
	})
}

func TestClientsReturnSpreadOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const clients, step = 1000, 100 * time.Millisecond
		s := newServer()
		for i := range clients {
			client, _ := connect(t, s, registry.Options{})
			must(t, client.Register(t.Context(), registration.Instance{ID: fmt.Sprint(i), Service: "pay", Host: "127.0.0.1", Port: i + 1}))
		}
		synctest.Wait()
		s.fail(errDown)
		time.Sleep(20 * time.Second)
		s.restartWith()

		for range longestBackoff / step {
			s.locked(func() { s.puts = 0 })
			time.Sleep(step)
			synctest.Wait()
			if s.puts > clients/6 {
				t.Errorf("%d of %d clients came back within %s", s.puts, clients, step)
			}
		}
		listed, _ := s.List(t.Context(), "pay")
		equal(t, "records", len(listed), clients)
	})
}
