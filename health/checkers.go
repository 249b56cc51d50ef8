package health

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
)

// UserAgent is sent with HTTP and gRPC checks, so that a server can tell them from calls.
const UserAgent = "rollcall-health"

// TCP is a [Checker] that passes if a connection can be made.
type TCP struct {
	// Addr is a host and a port.
	Addr string
}

// Check connects and hangs up.
func (c TCP) Check(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.Addr)
	if err != nil {
		return err
	}
	_ = conn.Close() // The connection was the test.
	return nil
}

// HTTP is a [Checker] that passes if a GET is answered with a 2xx status. A
// redirect, which is not followed, 429 and 503 are ordinary failures. Any other
// status is [Definite].
type HTTP struct {
	// URL is what to get.
	URL string
	// Host, if set, replaces the Host header.
	Host string
	// Username and Password, if set, are sent as basic authentication.
	Username string
	Password Secret
	// TLS is for an https URL.
	TLS TLS
}

// Check uses a new connection and no proxy, as a new caller's first call would.
func (c HTTP) Check(ctx context.Context) error {
	request, err := c.request(ctx)
	if err != nil {
		return err
	}
	settings, err := c.TLS.Load()
	if err != nil {
		return err
	}
	transport := &http.Transport{
		TLSClientConfig: settings, DisableKeepAlives: true, MaxResponseHeaderBytes: 1 << 20,
	}
	defer transport.CloseIdleConnections() // This also ends a dial that ctx has left behind.
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	err = fmt.Errorf("%s%s answered %d %s", request.URL.Host, request.URL.EscapedPath(), status, http.StatusText(status))
	if status/100 == 3 || status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		return busyError{err}
	}
	return Definite(err)
}

func (c HTTP) request(ctx context.Context) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL, nil)
	if _, bad := errors.AsType[*url.Error](err); bad { // It repeats the URL, which may hold a secret.
		return nil, Definite(errors.New("the URL to check is not valid"))
	} else if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", UserAgent)
	if c.Host != "" {
		request.Host = c.Host
	}
	password, err := c.Password.Reveal()
	if c.Username != "" {
		request.SetBasicAuth(c.Username, password)
	} else if user := request.URL.User; user != nil {
		password, _ = user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return request, err
}
