package rollcall

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"go.uber.org/fx"
)

// bracket is the fx.Lifecycle that the app sees. It puts two hooks of Rollcall's
// around all of the app's, whatever the order of the options: outer starts first and
// stops last, inner starts last and stops first.
//
// fx has no priorities, and nobody knows which hook will be the last. So a marker
// follows every hook, and only the final marker runs inner.
type bracket struct {
	real fx.Lifecycle

	mu           sync.Mutex
	outer, inner fx.Hook
	markers      int
	realHooks    int  // after the latest marker
	frozen       bool // a hook appended during the start never runs, so its marker must not count
}

var errNested = errors.New("rollcall.Module is inside an fx.Module, where it cannot register after the start hooks " +
	"of the rest of the app: pass it straight to fx.New, or group it with fx.Options")

func (b *bracket) decorate(real fx.Lifecycle) fx.Lifecycle {
	b.real = real
	real.Append(fx.Hook{OnStart: b.startFirst, OnStop: b.stopLast})
	b.mu.Lock()
	defer b.mu.Unlock()
	b.appendMarker()
	return b
}

// Append implements fx.Lifecycle.
func (b *bracket) Append(hook fx.Hook) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.real.Append(hook)
	if !b.frozen {
		b.appendMarker()
	}
}

func (b *bracket) appendMarker() {
	b.markers++
	m := marker{b, b.markers}
	b.real.Append(fx.Hook{OnStart: m.registerIfLast, OnStop: m.leaveIfFirst})
	b.realHooks = hookCount(b.real)
}

func (b *bracket) startFirst(ctx context.Context) error {
	b.mu.Lock()
	b.frozen = true
	bypassed := hookCount(b.real) != b.realHooks
	b.mu.Unlock()

	err := errNested
	if !bypassed {
		err = b.outer.OnStart(ctx)
	}
	if err != nil { // fx does not stop a hook whose start failed.
		return errors.Join(err, b.stopLast(ctx))
	}
	return nil
}

func (b *bracket) stopLast(ctx context.Context) error { return b.outer.OnStop(ctx) }

type marker struct {
	bracket *bracket
	number  int
}

func (m marker) registerIfLast(ctx context.Context) error {
	if m.number != m.bracket.markers {
		return nil
	}
	return m.bracket.inner.OnStart(ctx)
}

func (m marker) leaveIfFirst(ctx context.Context) error {
	if m.number != m.bracket.markers {
		return nil
	}
	return m.bracket.inner.OnStop(ctx)
}

// fx shows a module neither the hooks outside its scope nor the app's timeouts. The
// next two functions read them from its private fields, only in order to refuse a
// start that would lose calls. If a later fx lacks the fields, nothing is refused.

func hookCount(lifecycle fx.Lifecycle) int {
	if hooks := privateField(reflect.ValueOf(lifecycle), "hooks"); hooks.Kind() == reflect.Slice {
		return hooks.Len()
	}
	return 0
}

func stopTimeout(shutdowner fx.Shutdowner) (timeout time.Duration, known bool) {
	if field := privateField(privateField(reflect.ValueOf(shutdowner), "app"), "stopTimeout"); field.CanInt() {
		return time.Duration(field.Int()), true
	}
	return 0, false
}

func privateField(value reflect.Value, name string) reflect.Value {
	if value = reflect.Indirect(value); value.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	return value.FieldByName(name)
}
