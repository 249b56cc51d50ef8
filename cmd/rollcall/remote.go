package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/admin"
)

const maxAdminAnswerBytes = 256 << 20

// remote is a running service's admin handler.
type remote struct {
	url     string
	headers []string
}

func (r *remote) addTo(command *cobra.Command) {
	command.Flags().StringVar(&r.url, "admin", "", "the `URL` under which a running service has mounted its admin handler")
	command.Flags().StringArrayVar(&r.headers, "admin-header", nil, "a `HEADER` for the admin handler's login, as 'Name: value'")
}

func (r remote) request(ctx context.Context, name string, query url.Values, question *admin.Question) (*http.Request, error) {
	if !strings.Contains(r.url, "://") {
		r.url = "http://" + r.url
	}
	method, body := http.MethodGet, []byte(nil)
	if question != nil {
		method = http.MethodPost
		body, _ = json.Marshal(question) // Text cannot fail.
	}
	req, err := http.NewRequestWithContext(ctx, method, r.url, bytes.NewReader(body))
	if err != nil || req.URL.Host == "" {
		return nil, usagef("--admin is not a URL such as http://10.0.0.5:8081/actuator")
	}
	req.URL.Path, req.URL.RawPath = strings.TrimSuffix(strings.TrimSuffix(req.URL.Path, "/"), "/"+name)+"/"+name, ""
	req.URL.RawQuery = query.Encode()
	if req.Header, err = parseHeaders(r.headers); err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	return req, nil
}

// ask gets one of the handler's paths, or posts the question to it.
func ask[T any](ctx context.Context, r remote, timeout time.Duration, name string, query url.Values, question *admin.Question) (answer T, _ error) {
	req, err := r.request(ctx, name, query, question)
	if err != nil {
		return answer, err
	}
	// A redirect would take the login with it.
	client := http.Client{Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	res, err := client.Do(req)
	if err != nil {
		return answer, failf(exitUnreachable, "cannot reach the admin handler at %s: %w", req.URL.Host, errors.Unwrap(err))
	}
	defer res.Body.Close()
	body, err := readLimited(res.Body, maxAdminAnswerBytes)
	where, own := req.URL.Host+req.URL.Path, res.Header.Get(admin.Header) != "" // The handler itself checks no login.
	switch {
	case err != nil:
		return answer, failf(exitUnreachable, "%s: %w", where, err)
	case !own && (res.StatusCode == http.StatusUnauthorized || res.StatusCode == http.StatusForbidden):
		return answer, failf(exitDenied, "%s answered %s: %.300s\na login goes in --admin-header, or in the URL", where, res.Status, bytes.TrimSpace(body))
	case !own:
		return answer, failf(exitUnreachable, "%s is not Rollcall's admin handler (it answered %s): give the path that the service mounts it under", where, res.Status)
	case res.StatusCode != http.StatusOK:
		code, known := map[int]int{http.StatusBadRequest: exitUsage, http.StatusForbidden: exitUsage, http.StatusNotFound: exitNotFound}[res.StatusCode]
		if !known {
			code = exitFailed
		}
		return answer, failf(code, "%s: %.1000s", req.URL.Host, bytes.TrimSpace(body))
	}
	return answer, json.Unmarshal(body, &answer)
}
