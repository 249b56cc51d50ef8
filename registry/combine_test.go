package registry_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func combine(t *testing.T, mode registry.CombineMode, old, next registry.Driver) *registry.Combined {
	first, _ := connect(t, old, registry.Options{Name: "old"})
	second, _ := connect(t, next, registry.Options{Name: "new"})
	return registry.Combine(mode, first, second)
}

func TestUnionCountsAnInstanceOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		alias := pay('c')
		alias.ID = "x"
		old, next := newServer(pay('a'), pay('c')), newServer(pay('b'), alias)
		v := watch(t, combine(t, registry.Union, old, next))
		v.is("abc")

		alias.Status = registration.StatusOutOfService
		next.add(alias)
		v.is("abx!")
		next.add(pay('c'))
		next.remove(alias)

		old.fail(errDown)
		v.is("a?bc (error)")
		next.remove(pay('c'))
		next.add(pay('d'))
		v.is("a?bc?d (error)")
	})
}

func TestUnionKeepsTwoInstancesWithOneID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		namesake := pay('b')
		namesake.ID = "a"
		watch(t, combine(t, registry.Union, newServer(pay('a')), newServer(namesake))).is("aa@127.0.0.1:98")
	})
}

func TestPreferUsesTheFirstThatCanServe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, next := newServer(), newServer(pay('b'))
		v := watch(t, combine(t, registry.Prefer, old, next))
		v.is("b")
		old.add(pay('a'))
		v.is("a")
		old.fail(errDown)
		v.is("b (error)")
		next.remove(pay('b'))
		v.is("a? (error)")
	})
}

func TestOneRegistryDownBlocksNothing(t *testing.T) {
	for _, fault := range []error{errDown, errSilent} {
		synctest.Test(t, func(t *testing.T) {
			old, next := newServer(), newServer()
			old.fail(fault)
			both := combine(t, registry.Union, old, next)
			must(t, both.Ping(within(t, time.Second)))
			must(t, both.Register(within(t, time.Second), pay('a')))
			instances, err := both.Instances(within(t, time.Second), "pay")
			must(t, err)
			equal(t, "instances", ids(instances), "a")

			old.fail(nil)
			time.Sleep(10 * time.Second)
			equal(t, "records in both", old.stored()+next.stored(), "aa")
			must(t, both.Close(t.Context()))
			equal(t, "records after Close", old.stored()+next.stored(), "")
		})
	}
}

func TestOneRefusalFailsTheRegistration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, next := newServer(), newServer()
		next.fail(denied())
		if err := combine(t, registry.Union, old, next).Register(t.Context(), pay('a')); !errors.Is(err, registry.ErrDenied) {
			t.Errorf("got %v", err)
		}
		equal(t, "records", old.stored(), "")
	})
}

func TestReadOnlyMemberOnlyDiscovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		both := combine(t, registry.Union, struct{ registry.Driver }{newServer(pay('a'))}, newServer())
		must(t, both.Register(t.Context(), pay('b')))
		watch(t, both).is("ab")
	})
}
