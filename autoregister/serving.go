package autoregister

import (
	"net"
	"reflect"
	"slices"
	"syscall"

	"github.com/rollcall/rollcall/internal/deadline"
)

// followServers keeps the instance from being offered while one of its servers has
// stopped, until Stop. It polls, as net/http tells nobody that Serve has returned.
func (a *AutoServiceRegistration) followServers(endpoints []Endpoint) {
	look := func() {
		at := slices.IndexFunc(endpoints, func(e Endpoint) bool { return e.Stopped != nil && e.Stopped() })
		stopped, changed := at >= 0, false
		a.locked(func() {
			if changed = stopped != a.serverStopped && a.life.Err() == nil; changed {
				a.serverStopped = stopped
				a.nudge()
			}
		})
		if changed && stopped {
			a.log.Error("the server has stopped serving, so the instance takes no calls", "address", endpoints[at].Addr)
		} else if changed {
			a.log.Info("the server serves again")
		}
	}
	look()
	a.spawn(func() {
		for deadline.Sleep(a.life, a.config.Readiness.interval()) {
			look()
		}
	})
}

// isClosed asks the listener's socket, with no connection that the server would log.
// It is false for a listener that hides its socket.
func isClosed(listener net.Listener) bool {
	if socket, ok := listener.(syscall.Conn); ok {
		raw, err := socket.SyscallConn()
		return err == nil && raw.Control(func(uintptr) {}) != nil
	}
	inner := embeddedIn(listener)
	return inner != nil && isClosed(inner)
}

// embeddedIn returns the listener that a wrapper embeds, as those of crypto/tls and netutil do, or nil.
func embeddedIn(wrapper net.Listener) net.Listener {
	value := reflect.Indirect(reflect.ValueOf(wrapper))
	if value.Kind() != reflect.Struct {
		return nil
	}
	for field, fieldValue := range value.Fields() {
		if field.Anonymous && field.Type == reflect.TypeFor[net.Listener]() && field.IsExported() {
			inner, _ := reflect.TypeAssert[net.Listener](fieldValue)
			return inner
		}
	}
	return nil
}
