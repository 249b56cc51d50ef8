package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/rollcall/rollcall/loadbalancer/internal/replay"
	"github.com/rollcall/rollcall/registration"
)

var errNoResponse = errors.New("the base transport returned neither a response nor an error")

// exchange is the [Sender] of one HTTP request. It holds all that a call with one
// attempt needs, so that such a call allocates once.
type exchange struct {
	transport *Transport
	req       *http.Request
	stream    *replay.Body // the body, if the request has no GetBody
	begun     atomic.Bool  // the first attempt has the request's own body

	flight flight
	first  httpAttempt
}

func newExchange(t *Transport, req *http.Request) *exchange {
	x := &exchange{transport: t, req: req}
	if hasBody(req) && req.GetBody == nil {
		x.stream = replay.New(req.Body)
	}
	return x
}

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// releaseBody sees to it that the request's body is closed, also if it was never sent.
func (x *exchange) releaseBody() {
	if x.stream != nil {
		x.stream.Release()
	} else if !x.begun.Load() && x.req.Body != nil {
		_ = x.req.Body.Close()
	}
}

func (x *exchange) CanResend() bool { return x.stream == nil || x.stream.Whole() }

func (x *exchange) Send(ctx context.Context, attempt *Attempt, header map[string][]string) Result {
	e := attempt.endpoint
	a := &x.first
	if attempt.number > 1 {
		a = new(httpAttempt)
	}
	var proof *delivery
	if !attempt.repeatable && x.transport.base == nil {
		proof = new(delivery)
		ctx = proof.trace(ctx)
	}
	a.out = *x.req.WithContext(ctx)
	a.address(e)
	if header != nil || a.out.Header == nil {
		a.out.Header = nonNil(header)
	}
	if err := x.giveBody(&a.out, attempt.number == 1); err != nil {
		return Result{Outcome: Abandoned, Err: err}
	}
	if !attempt.repeatable {
		forbidReplay(&a.out, x.transport.base == nil)
	}

	sender := x.transport.base
	if sender == nil {
		sender = e.Link().(*httpLink).transportFor(&a.out)
	}
	res, err := sender.RoundTrip(&a.out) //nolint:bodyclose // It goes out in the result.
	if err != nil {
		outcome := x.outcomeOfError(ctx, &a.out, err, proof)
		if record := e.record(); (outcome == Broken || outcome == Unsent) && e.answers() == 0 && record.Ports[registration.PortGRPC] == record.Port {
			err = fmt.Errorf("%w (its main port is its gRPC port, so it may serve only gRPC)", err)
		}
		return Result{Outcome: outcome, Err: err}
	}
	if res == nil {
		return Result{Outcome: Abandoned, Err: errNoResponse}
	}
	return a.resultOf(res, e)
}

func nonNil(header http.Header) http.Header {
	if header == nil {
		return http.Header{}
	}
	return header
}

func (x *exchange) giveBody(out *http.Request, first bool) (err error) {
	switch {
	case x.stream != nil:
		out.GetBody = x.stream.Open
		out.Body, err = x.stream.Open()
	case first:
		x.begun.Store(true)
	case hasBody(x.req):
		out.Body, err = x.req.GetBody()
	}
	return err
}

// forbidReplay keeps net/http from sending a write again after it may have run,
// which it does if it finds an idempotency key and can rewind the body.
func forbidReplay(out *http.Request, onTheWire bool) {
	for _, key := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		values, found := out.Header[key]
		switch {
		case !found:
		case onTheWire: // It looks for one spelling, and servers take any.
			out.Header = maps.Clone(out.Header)
			delete(out.Header, key)
			out.Header[strings.ToLower(key)] = values
		case hasBody(out):
			out.GetBody = nil
		default:
			out.Body, out.GetBody = io.NopCloser(strings.NewReader("")), nil
		}
	}
}

func (x *exchange) outcomeOfError(ctx context.Context, out *http.Request, err error, proof *delivery) Outcome {
	if isConnectError(err, x.transport.base == nil) {
		return outcomeOfDial(ctx)
	}
	if gaveUp(ctx) || x.stream != nil && x.stream.Failed() || isMalformed(out, err) {
		return Abandoned
	}
	if proof != nil && proof.neverArrived() {
		return Unsent
	}
	return Broken
}

// isConnectError trusts any failed dial only from a transport that is not ours.
// Ours marks its own, as a body that is read from the network can fail with one too.
func isConnectError(err error, own bool) bool {
	if own {
		_, failed := errors.AsType[connectError](err)
		return failed
	}
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

// isMalformed reports whether net/http refused the request itself, which is no
// fault of the instance. It has no type for these errors.
func isMalformed(out *http.Request, err error) bool {
	text := err.Error()
	return strings.HasPrefix(text, "net/http: invalid ") || strings.HasPrefix(text, "net/http: can't write control character") ||
		strings.HasPrefix(text, "http: invalid ") || strings.HasPrefix(text, "http2: invalid ") ||
		out.ContentLength != 0 && strings.Contains(text, "ContentLength=")
}

// httpAttempt is the request of one attempt, and then the body of its response.
type httpAttempt struct {
	out http.Request
	url url.URL

	res     *http.Response
	body    io.ReadCloser
	attempt *Attempt // nil until the response is delivered
	ended   atomic.Bool
}

// address points the request at the endpoint.
func (a *httpAttempt) address(e *Endpoint) {
	policy := e.peer.policy
	a.url = *a.out.URL
	if explicit := a.out.Host != "" && a.out.Host != a.url.Host; !explicit {
		if a.out.Host = e.addr; policy.serviceHost {
			a.out.Host = a.url.Host
		}
	}
	a.url.Scheme, a.url.Host = e.scheme(), e.addr
	if policy.basePath.Path != "" {
		prefixPath(&a.url, policy.basePath)
	}
	a.out.URL = &a.url
}

func (e *Endpoint) scheme() string { return registration.Instance{Secure: e.secure}.Scheme() }
