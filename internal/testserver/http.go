package testserver

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Request sends a request to the server's HTTP API, as an operator would, and
// returns the body of the answer. Any status but 200 is an error. It brings the
// client certificate and Consul's token, but does not log in. A body that starts
// with "{" is sent as JSON, and any other as a form.
func (s *Server) Request(ctx context.Context, method, path, body string) (string, error) {
	scheme, transport := "http", &http.Transport{DisableKeepAlives: true}
	if s.TLS != nil {
		scheme, transport.TLSClientConfig = "https", s.TLS.Config()
	}
	req, err := http.NewRequestWithContext(ctx, method, scheme+"://"+s.Addr+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	if strings.HasPrefix(body, "{") {
		req.Header.Set("Content-Type", "application/json")
	} else if body != "" {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	if s.Token != "" {
		req.Header.Set("X-Consul-Token", s.Token)
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, answer)
	}
	return string(answer), err
}
