package ui

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// hiding lists a disabled instance only when asked for it, as Nacos does.
type hiding struct {
	*registry.Registry
	disabled atomic.Pointer[registration.Instance]
}

func (h *hiding) Hidden(context.Context, string) ([]registration.Instance, error) {
	if disabled := h.disabled.Load(); disabled != nil {
		return []registration.Instance{*disabled}, nil
	}
	return nil, nil
}

func TestShowsWhatTheRegistryHides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &hiding{Registry: registry.New(memory.NewStore().Driver(), registry.Options{})}
		defer r.Close(context.Background())
		f := newFleet("")
		go f.follow(t.Context(), r)
		after := func(err error, want tally, news string) {
			t.Helper()
			time.Sleep(2 * hiddenEvery)
			if v := viewOf(t, f, ""); err != nil || v.Fleet != want || v.Timeline[0].Kind != news {
				t.Fatalf("%v, %+v, %+v", err, v.Fleet, v.Timeline[0])
			}
		}
		time.Sleep(time.Second)
		after(r.Register(t.Context(), instance("b")), tally{Up: 1}, kindJoined)
		out := instance("a")
		after(r.Register(t.Context(), out), tally{Up: 2}, kindJoined)
		out.Status = registration.StatusOutOfService
		r.disabled.Store(&out)
		after(r.Deregister(t.Context(), out), tally{Up: 1, Out: 1}, "OUT_OF_SERVICE")
		r.disabled.Store(nil)
		after(nil, tally{Up: 1}, kindLeft)
	})
}
