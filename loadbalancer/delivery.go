package loadbalancer

import (
	"context"
	"crypto/tls"
	"net/http/httptrace"
	"sync"

	"github.com/rollcall/rollcall/loadbalancer/internal/wire"
)

// delivery notes where on which connection a write was sent, so that it can move
// on if the peer had already closed that connection.
type delivery struct {
	hooks httptrace.ClientTrace

	mu   sync.Mutex
	conn *wire.Conn
	from int64
}

func (d *delivery) trace(ctx context.Context) context.Context {
	d.hooks.GotConn = func(info httptrace.GotConnInfo) {
		conn := info.Conn
		if secured, ok := conn.(*tls.Conn); ok {
			conn = secured.NetConn()
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.conn, _ = conn.(*wire.Conn); d.conn != nil {
			d.from = d.conn.Written()
		}
	}
	return httptrace.WithClientTrace(ctx, &d.hooks)
}

func (d *delivery) neverArrived() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.conn != nil && d.conn.NeverReceived(d.from)
}
