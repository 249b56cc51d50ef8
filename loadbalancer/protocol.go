package loadbalancer

import "github.com/rollcall/rollcall/loadbalancer/internal/wire"

// WireConn wraps a [Link]'s TCP connection, to prove after a failure that the peer had
// closed before a call reached it. Note Written before the call, and ask NeverReceived after.
type WireConn = wire.Conn

// HasHealthySibling reports whether a call that gives the endpoint up has another to go to.
func (e *Endpoint) HasHealthySibling() bool {
	for _, sibling := range e.peer.view.Load().endpoints {
		if sibling != e && sibling.State() == Healthy {
			return true
		}
	}
	return false
}
