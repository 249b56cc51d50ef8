package nacos

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
)

// web calls the HTTP API, which alone can log in and edit an instance.
type web struct {
	client      *http.Client
	scheme      string
	contextPath string
}

type endpoint struct{ method, path string }

func newWeb(options options) *web {
	// Calls are rare, so no connection is kept.
	transport := &http.Transport{
		DisableKeepAlives: true,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			settings, err := options.TLS.Load()
			if err != nil {
				return nil, err
			}
			return (&tls.Dialer{Config: settings}).DialContext(ctx, network, address)
		},
	}
	w := &web{scheme: "http", contextPath: options.Path, client: &http.Client{
		Transport: transport,
		// A redirect would take the password with it.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if options.TLS.IsSet() && !options.PlainHTTP {
		w.scheme = "https"
	}
	return w
}

// send returns the body of the answer. Any status but 200 is a [refusal].
func (w *web) send(ctx context.Context, to server, at endpoint, form url.Values, token string) ([]byte, error) {
	target := url.URL{Scheme: w.scheme, Host: to.http, Path: path.Join("/", w.contextPath, at.path)}
	what, body := at.method+" "+target.String(), form.Encode()
	if at.method != http.MethodPost { // Only a login is a POST, and its password stays out of access logs.
		target.RawQuery, body = body, ""
	}
	req, err := http.NewRequestWithContext(ctx, at.method, target.String(), strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	res, err := w.client.Do(req)
	if errors.Is(err, http.ErrSchemeMismatch) {
		return nil, fmt.Errorf("%s: that port has no TLS: set plain_http if only the gRPC port does", what)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", what, errors.Unwrap(err))
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(http.MaxBytesReader(nil, res.Body, maxMessageBytes))
	if err == nil && res.StatusCode != http.StatusOK {
		err = &refusal{res.StatusCode, without(string(answer), token, form.Get("password"))}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	return answer, nil
}

// sendAny calls the first endpoint, or the second if this version of Nacos lacks it.
func (w *web) sendAny(ctx context.Context, to server, versions [2]endpoint, form url.Values, token string) ([]byte, error) {
	answer, err := w.send(ctx, to, versions[0], form, token)
	r := refusalOf(err)
	masked := strings.Contains(r.text, "API Compatibility") // Nacos 3 says no more about any failure on an old path.
	if masked || r.code == http.StatusGone || r.code == http.StatusNotFound || r.code == http.StatusNotImplemented {
		return w.send(ctx, to, versions[1], form, token)
	}
	return answer, err
}

// without takes secrets out of a server's text, in case it repeats the request.
func without(text string, secrets ...string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.NewReplacer(secret, "(secret)", url.QueryEscape(secret), "(secret)").Replace(text)
		}
	}
	return text
}
