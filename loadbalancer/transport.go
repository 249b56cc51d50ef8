package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/rollcall/rollcall/loadbalancer/routing"
)

// TransportOptions replace parts of a [Transport]. The zero value is what [Balancer.Transport] uses.
type TransportOptions struct {
	// Base, if set, sends each attempt, whose URL has the instance's address. TLS and
	// connections are then its business, and it is sent no probes, so no freeze is
	// detected. A [*net.OpError] for "dial" tells that a request was not sent.
	Base http.RoundTripper
	// Dial, if set, makes the connections to instances, in place of a [net.Dialer]. It is not used with Base.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
}

// Transport is an [http.RoundTripper] for URLs whose host is a service ID. A port
// in the URL is ignored. It never looks a service up in DNS, and uses no proxy.
type Transport struct {
	binding *Binding
	base    http.RoundTripper
}

// Transport returns the balancer's HTTP transport, the same on each call.
func (b *Balancer) Transport() *Transport { return b.transport() }

// NewTransport returns another HTTP transport, with connections and ejections of
// its own. It lasts as long as the balancer.
func (b *Balancer) NewTransport(options TransportOptions) *Transport {
	protocol := Protocol{Name: "http", needsHTTP: true}
	if options.Base == nil {
		if options.Dial == nil {
			options.Dial = new(net.Dialer).DialContext
		}
		protocol.Open = func(e *Endpoint) Link { return newHTTPLink(e, options.Dial) }
		protocol.Probe = func(ctx context.Context, e *Endpoint) error { return e.Link().(*httpLink).probe(ctx) }
	}
	return &Transport{binding: b.Bind(protocol), base: options.Base}
}

// RoundTrip implements [http.RoundTripper]. It does not modify the request.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := t.send(req)
	if err != nil && req.Response != nil {
		err = afterRedirect(err)
	}
	return res, err
}

func (t *Transport) send(req *http.Request) (*http.Response, error) {
	if err := checkRequest(req); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, refusal{err}
	}
	x := newExchange(t, req)
	defer x.releaseBody()
	call := callOf(req)
	reply, attempt, err := t.binding.do(req.Context(), &call, x, &x.flight)
	if err != nil {
		return nil, err
	}
	return reply.(*httpAttempt).deliver(req, attempt), nil
}

func checkRequest(req *http.Request) error {
	switch {
	case req.URL == nil || req.URL.Host == "":
		return errors.New("the request's URL has no host: write http://service/path")
	case req.URL.Scheme != "http" && req.URL.Scheme != "https":
		return fmt.Errorf("unsupported scheme %.40q: write http://service/path", req.URL.Scheme)
	}
	return nil
}

func callOf(req *http.Request) Call {
	return Call{
		Call:   routing.Call{Service: req.URL.Hostname(), Header: routing.HTTPHeader(req.Header), Path: req.URL.Path, RawQuery: req.URL.RawQuery},
		Secure: req.URL.Scheme == "https",
		Read:   req.Method == "" || req.Method == http.MethodGet || req.Method == http.MethodHead || req.Method == http.MethodOptions,
	}
}

// CloseIdleConnections closes the connections that no call is using, as [http.Client] may ask.
func (t *Transport) CloseIdleConnections() {
	if base, ok := t.base.(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
	for _, p := range *t.binding.peers.Load() {
		if v := p.view.Load(); v != nil {
			for _, e := range v.endpoints {
				if link := e.link.Load(); link != nil {
					(*link).(*httpLink).closeIdle()
				}
			}
		}
	}
}
