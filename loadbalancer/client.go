package loadbalancer

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

const maxRedirects = 10

// Client returns a new client on [Balancer.Transport].
func (b *Balancer) Client() *http.Client { return b.Transport().Client() }

// Client returns a new client on the transport. It follows a redirect within the
// service, and returns one that leaves it: the request may carry credentials.
func (t *Transport) Client() *http.Client {
	return &http.Client{Transport: t, CheckRedirect: t.checkRedirect}
}

func (t *Transport) checkRedirect(next *http.Request, via []*http.Request) error {
	from := via[len(via)-1].URL
	if next.URL.Host != from.Host || next.URL.Scheme != from.Scheme && next.URL.Scheme != "https" {
		return http.ErrUseLastResponse
	}
	if len(via) >= maxRedirects {
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	base := t.binding.balancer.policyOf(from.Hostname()).basePath
	if base.Path == "" {
		return nil
	}
	// The instance wrote its Location with the base path in, and the transport will add it again.
	sent := *from
	prefixPath(&sent, base)
	target, err := sent.Parse(next.Response.Header.Get("Location"))
	if err != nil {
		return err
	}
	rest, within := strings.CutPrefix(target.EscapedPath(), base.EscapedPath())
	if !within || rest != "" && rest[0] != '/' {
		return http.ErrUseLastResponse
	}
	next.URL.Path, next.URL.RawPath = strings.TrimPrefix(target.Path, base.Path), rest
	return nil
}

func prefixPath(u, base *url.URL) {
	if u.Path != "" && u.Path[0] != '/' {
		u.Path = "/" + u.Path
	}
	if u.RawPath != "" || base.RawPath != "" {
		u.RawPath = base.EscapedPath() + u.EscapedPath()
	}
	u.Path = base.Path + u.Path
}

// hideAddress rewrites a redirect to the instance's own address as one within the service.
func hideAddress(res *http.Response, sent *url.URL) {
	target, err := url.Parse(res.Header.Get("Location"))
	if err != nil || target.Scheme != sent.Scheme || target.Hostname() != sent.Hostname() || strings.HasPrefix(target.Path, "//") {
		return
	}
	if target.Port() == sent.Port() || target.Port() == "" && defaultPorts[target.Scheme] == sent.Port() {
		within := url.URL{Path: "/" + strings.TrimPrefix(target.Path, "/"), RawPath: target.RawPath, RawQuery: target.RawQuery, Fragment: target.Fragment}
		res.Header.Set("Location", within.String())
	}
}
