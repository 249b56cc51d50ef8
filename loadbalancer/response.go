package loadbalancer

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/rollcall/rollcall/registration"
)

func (a *httpAttempt) resultOf(res *http.Response, e *Endpoint) Result {
	a.res, a.body = res, res.Body
	if a.body == nil {
		a.body = http.NoBody
	}
	result := Result{Reply: a, Status: uint16(res.StatusCode)}
	if marks, marked := res.Header[registration.HeaderLeaving]; marked {
		delete(res.Header, registration.HeaderLeaving)
		if at := slices.IndexFunc(marks, e.record().IsNamedBy); at >= 0 {
			result.Leaving = marks[at]
		}
	}
	switch status := res.StatusCode; {
	case status == http.StatusBadGateway || status == http.StatusServiceUnavailable:
		result.Outcome = Unavailable
	case status == http.StatusInternalServerError || status == http.StatusGatewayTimeout:
		result.Outcome = Faulted
	case status/100 == 3:
		hideAddress(res, &a.url)
	}
	if result.Outcome != Answered {
		result.Err = fmt.Errorf("status %d", res.StatusCode)
	}
	return result
}

// deliver returns the response, with a body that ends the attempt when it is read or closed.
func (a *httpAttempt) deliver(req *http.Request, attempt *Attempt) *http.Response {
	res := a.res
	res.Request, a.attempt = req, attempt
	if a.body == http.NoBody {
		res.Body = http.NoBody
		attempt.Done()
	} else if conn, writable := a.body.(io.Writer); writable {
		res.Body = &upgradedBody{a, conn}
	} else {
		res.Body = a
	}
	return res
}

func (a *httpAttempt) Read(p []byte) (int, error) {
	n, err := a.body.Read(p)
	if err != nil {
		a.end()
	}
	return n, err
}

func (a *httpAttempt) Close() error {
	err := a.body.Close()
	a.end()
	return err
}

func (a *httpAttempt) end() {
	if a.attempt != nil && !a.ended.Swap(true) {
		a.attempt.Done()
	}
}

// upgradedBody is the connection after a switch of protocols. It stays in
// flight until it is closed, as it can be written to after its last read.
type upgradedBody struct {
	*httpAttempt
	io.Writer
}

func (u *upgradedBody) Read(p []byte) (int, error) { return u.body.Read(p) }

func (u *upgradedBody) CloseWrite() error {
	if half, ok := u.Writer.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
