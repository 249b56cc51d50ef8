package loadbalancer

import (
	"errors"

	"github.com/rollcall/rollcall/loadbalancer/internal/wire"
)

// ErrDialGivenUp is the cause that a [Link] gives when [Link.Reset] or [Link.Close] ends an
// attempt's wait for a connection. A call whose route has no better instance then waits again.
var ErrDialGivenUp = errors.New("gave up connecting, as the instance was ejected or unlisted")

// WireConn wraps a [Link]'s TCP connection, to prove after a failure that the peer had
// closed before a call reached it. Note Written before the call, and ask NeverReceived after.
type WireConn = wire.Conn

// HasHealthySibling reports whether the service has another healthy endpoint, on any route.
func (e *Endpoint) HasHealthySibling() bool {
	for _, sibling := range e.peer.view.Load().endpoints {
		if sibling != e && sibling.State() == Healthy {
			return true
		}
	}
	return false
}
