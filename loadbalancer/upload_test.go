package loadbalancer_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/rollcall/rollcall/loadbalancer"
)

// slowConn queues what is written, as a socket does, and passes on 100 kB a second.
type slowConn struct {
	net.Conn
	queue chan []byte
}

func (c slowConn) Write(p []byte) (int, error) {
	c.queue <- bytes.Clone(p)
	return len(p), nil
}

func (c slowConn) carry(ctx context.Context) {
	for {
		select {
		case p := <-c.queue:
			time.Sleep(time.Duration(len(p)) * 10 * time.Microsecond)
			_, _ = c.Conn.Write(p)
		case <-ctx.Done():
			return
		}
	}
}

func TestSlowUploadOverHTTP2IsNotAFreeze(t *testing.T) {
	bubble(t, func(t *testing.T) {
		listener := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
		server := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			saysProtocol(w, r)
		})}
		server.Protocols.SetUnencryptedHTTP2(true)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() {
			_ = server.Close()
			time.Sleep(time.Minute) // for what is still queued
		})
		f := start(t, loadbalancer.Config{Defaults: loadbalancer.Settings{H2C: new(true)}}, loadbalancer.Options{
			Observer: loadbalancer.Observer{State: func(event loadbalancer.StateEvent) { t.Errorf("it is %v: %s", event.To, event.Reason) }},
		}, named("a"))
		client := f.NewTransport(loadbalancer.TransportOptions{Dial: func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			listener.conns <- far
			conn := slowConn{near, make(chan []byte, 1024)}
			go conn.carry(t.Context())
			return conn, nil
		}}).Client()
		if body, err := send(client, request(t.Context(), "POST", "http://inventory/", bytes.NewReader(make([]byte, 300_000)))); body != "HTTP/2.0" {
			t.Errorf("got %q, error %v", body, err)
		}
	})
}
