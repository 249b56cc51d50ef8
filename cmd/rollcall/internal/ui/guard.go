package ui

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

var protections = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
	"Referrer-Policy":              "no-referrer",
	"Cache-Control":                "no-store",
}

func listenOnLoopback(address string) (net.Listener, error) {
	if !strings.Contains(address, ":") {
		address = ":" + cmp.Or(address, "0")
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if !isLoopback(host) {
		return nil, fmt.Errorf("it has no login, so it listens only on loopback, such as 127.0.0.1, and not on %q; from another machine, forward the port with ssh -L or kubectl port-forward", address)
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}

// isLoopback looks no name up, as another site can point its own at this machine.
func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// guard keeps out the other sites that are open in the browser. The Host's port
// is not checked, so that the page works through a forwarded one.
func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range protections {
			w.Header().Set(name, value)
		}
		site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
		switch {
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "This page answers only to localhost and loopback addresses.", http.StatusForbidden)
		case site != "" && site != "none" && site != "same-origin", origin != "" && origin != "http://"+r.Host:
			http.Error(w, "This page does not answer to other sites. Paste its address into the address bar.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
