package consul

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/rollcall/rollcall/registry"
)

const maxErrorBytes = 512

// lane is a pool of connections for one kind of request, so that watches cannot
// starve heartbeats. It also undoes what the api package took from the environment.
type lane struct {
	pool  *http.Transport
	token registry.Secret
}

// newLane returns a lane of up to width connections to each agent. An agent has
// patience to accept one, and wait more than that to begin an answer.
func newLane(o options, width int, patience, wait time.Duration) *lane {
	dialer := &net.Dialer{Timeout: patience}
	return &lane{token: o.Token, pool: &http.Transport{
		DialContext: dialer.DialContext,
		DialTLSContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
			settings, err := o.TLS.Load() // For each connection, so that the CA can rotate.
			if err != nil {
				return nil, err
			}
			return (&tls.Dialer{NetDialer: dialer, Config: settings}).DialContext(ctx, network, addr)
		},
		MaxConnsPerHost:       width,
		MaxIdleConnsPerHost:   width,
		IdleConnTimeout:       30 * time.Second,
		ResponseHeaderTimeout: patience + wait,
	}}
}

// RoundTrip turns every refusal into an [api.StatusError]. The api package does
// not for all calls, and a redirect, if it were followed, would carry the token along.
func (l *lane) RoundTrip(original *http.Request) (*http.Response, error) {
	token, err := l.token.Reveal()
	if err != nil {
		return nil, fmt.Errorf("token: %w", err)
	}
	req := original.Clone(original.Context())
	req.Header.Del("X-Consul-Token")
	if token = strings.TrimSpace(token); token != "" {
		req.Header.Set("X-Consul-Token", token)
	}
	query := req.URL.Query()
	query.Del("ns")
	query.Del("partition")
	req.URL.RawQuery = query.Encode()

	res, err := l.pool.RoundTrip(req)
	if err != nil || res.StatusCode == http.StatusOK || statusIsHealth(res) {
		return res, err
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(res.Body, maxErrorBytes))
	text := strings.TrimSpace(string(body))
	if token != "" {
		text = strings.ReplaceAll(text, token, "(secret)")
	}
	return nil, api.StatusError{Code: res.StatusCode, Body: text}
}

// statusIsHealth reports whether the status code stands for a service's health.
func statusIsHealth(res *http.Response) bool {
	return strings.HasPrefix(res.Request.URL.Path, "/v1/agent/health/") &&
		strings.HasPrefix(res.Header.Get("Content-Type"), "application/json") &&
		(res.StatusCode == http.StatusTooManyRequests || res.StatusCode == http.StatusServiceUnavailable)
}

func (l *lane) client(scheme, addr string) (*api.Client, error) {
	return api.NewClient(&api.Config{
		Scheme: scheme, Address: addr, HttpClient: &http.Client{Transport: l},
		Token: "set by the lane", // With none, NewClient opens the file that the environment names.
	})
}

// isMissing reports whether an agent does not know a service or a check. Before
// Consul 1.11 that is a 500, in several wordings.
func isMissing(err error) bool {
	status, ok := errors.AsType[api.StatusError](err)
	if ok && status.Code == http.StatusInternalServerError {
		return strings.Contains(status.Body, "Unknown service") || strings.Contains(status.Body, "Unknown check") ||
			strings.Contains(status.Body, "does not have associated TTL")
	}
	return ok && status.Code == http.StatusNotFound
}

func unlessMissing(err error) error {
	if isMissing(err) {
		return nil
	}
	return err
}

// explain gives an error of the api package its kind, and what to do about it.
func explain(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	status, ok := errors.AsType[api.StatusError](err)
	switch {
	case !ok:
		return err
	// A refusal that an agent passes on from a server may come as a 500.
	case status.Code == http.StatusForbidden, status.Code == http.StatusUnauthorized,
		strings.Contains(status.Body, "Permission denied"), strings.Contains(status.Body, "ACL not found"):
		return fmt.Errorf("%w: %q (%s)", registry.ErrDenied, status.Body, tokenNeeds)
	case status.Code == http.StatusTooManyRequests:
		return fmt.Errorf("status 429 %q: lower the option streams, or raise the agent's limits.http_max_conns_per_client", status.Body)
	}
	return fmt.Errorf("status %d %q", status.Code, status.Body)
}
