package loadbalancer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/loadbalancer/internal/wire"
)

const (
	maxIdleConns = 1024 // to one instance
	// idleConnTimeout is under the minute after which Tomcat and common proxies close, so that we close first.
	idleConnTimeout = 50 * time.Second
	pingAfter       = 10 * time.Second
	pingTimeout     = 5 * time.Second
)

// connectError is a failure to connect, TLS included.
type connectError struct{ error }

func (e connectError) Unwrap() error { return e.error }

// httpLink is the HTTP connections to one endpoint. A pool for each endpoint can
// be emptied when that one leaves, and verifies that one's name.
type httpLink struct {
	endpoint *Endpoint
	dial     dialFunc
	main     *http.Transport
	upgrades *http.Transport // HTTP/1 only; the same as main where that is
	aside    *http.Transport // for probes that may be queued on main; nil where that is HTTP/1 only

	mu        sync.Mutex
	dials     context.Context // ends the dials that are under way
	stopDials context.CancelFunc
}

func newHTTPLink(e *Endpoint, dial dialFunc) *httpLink {
	l := &httpLink{endpoint: e, dial: dial}
	l.dials, l.stopDials = context.WithCancel(context.Background())
	l.upgrades = l.newTransport("http/1.1")
	l.main = l.upgrades
	if e.secure || e.peer.policy.h2c {
		l.main = l.newTransport("h2", "http/1.1")
		l.main.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout}
		l.main.Protocols = new(http.Protocols)
		l.main.Protocols.SetHTTP1(e.secure)
		l.main.Protocols.SetHTTP2(e.secure)
		l.main.Protocols.SetUnencryptedHTTP2(!e.secure)
		l.aside = l.newTransport("h2", "http/1.1")
		l.aside.HTTP2, l.aside.Protocols = l.main.HTTP2, l.main.Protocols
	}
	return l
}

func (l *httpLink) newTransport(protocols ...string) *http.Transport {
	connect := func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := l.connect(ctx, protocols)
		if err != nil {
			return nil, connectError{err}
		}
		return conn, nil
	}
	return &http.Transport{
		DialContext:           connect,
		DialTLSContext:        connect,
		MaxIdleConnsPerHost:   maxIdleConns,
		IdleConnTimeout:       idleConnTimeout,
		ExpectContinueTimeout: time.Second,
	}
}

func (l *httpLink) transportFor(req *http.Request) *http.Transport {
	if l.main != l.upgrades && req.Header["Upgrade"] != nil {
		return l.upgrades
	}
	return l.main
}

func (l *httpLink) connect(ctx context.Context, protocols []string) (conn net.Conn, err error) {
	e := l.endpoint
	ctx, cancel := context.WithTimeout(ctx, e.ConnectTimeout())
	defer cancel()
	if ctx.Value(probeKey{}) == nil { // A probe is there to wait.
		l.mu.Lock()
		dials := l.dials
		l.mu.Unlock()
		defer context.AfterFunc(dials, cancel)()
		defer func() {
			if err != nil && dials.Err() != nil && errors.Is(ctx.Err(), context.Canceled) {
				err = ErrDialGivenUp
			}
		}()
	}
	raw, err := l.dial(ctx, "tcp", e.addr)
	if err != nil {
		return nil, err
	}
	conn = &wire.Conn{Conn: raw}
	if !e.secure {
		return conn, nil
	}
	settings, err := e.TLSConfig()
	if err == nil {
		settings.NextProtos = protocols
		secured := tls.Client(conn, settings)
		if err = secured.HandshakeContext(ctx); err == nil {
			return secured, nil
		}
		err = fmt.Errorf("TLS handshake with %s: %w", settings.ServerName, err)
	}
	_ = conn.Close()
	return nil, err
}

// Reset gives up the dials of a frozen endpoint, so that their calls, writes too,
// move on at once. Without a sibling they do better to wait.
func (l *httpLink) Reset() {
	if e := l.endpoint; e.State() == Frozen && e.HasHealthySibling() {
		l.mu.Lock()
		l.stopDials()
		l.dials, l.stopDials = context.WithCancel(context.Background())
		l.mu.Unlock()
	}
	l.closeIdle()
}

func (l *httpLink) Close() {
	l.mu.Lock()
	l.stopDials()
	l.mu.Unlock()
	l.closeIdle()
}

func (l *httpLink) closeIdle() {
	l.main.CloseIdleConnections()
	l.upgrades.CloseIdleConnections()
	if l.aside != nil {
		l.aside.CloseIdleConnections()
	}
}

type probeKey struct{}

// probe asks for a sign of life. Over HTTP/2 the question can wait behind an upload,
// so one that is late is also put on a connection of its own. That one alone would
// not do: to an instance that is far away, its handshakes can take too long.
func (l *httpLink) probe(ctx context.Context) error {
	if l.aside == nil {
		return l.ask(ctx, l.main)
	}
	ctx, stop := context.WithCancel(ctx)
	answeredAside := make(chan bool)
	go func() {
		answered := deadline.Sleep(ctx, suspectAfter/2) && l.ask(ctx, l.aside) == nil
		if answered {
			stop()
		}
		answeredAside <- answered
	}()
	err := l.ask(ctx, l.main)
	if stop(); <-answeredAside {
		return nil
	}
	return err
}

// ask sends OPTIONS *, which servers answer without their application. Some
// hang up on it. That is a sign of life too, but only the second time: the
// first connection may have ended for reasons of its own.
func (l *httpLink) ask(ctx context.Context, transport *http.Transport) error {
	e := l.endpoint
	req := (&http.Request{
		Method: http.MethodOptions,
		URL:    &url.URL{Scheme: e.scheme(), Host: e.addr, Opaque: "*"},
		Host:   e.Authority(),
		Header: http.Header{"User-Agent": {"rollcall-probe"}},
	}).WithContext(context.WithValue(ctx, probeKey{}, true))
	for range 2 {
		res, err := transport.RoundTrip(req)
		if err == nil {
			_ = res.Body.Close()
			break
		}
		if ctx.Err() != nil || isConnectError(err, true) {
			return err
		}
	}
	return nil
}
