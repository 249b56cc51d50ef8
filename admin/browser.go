package admin

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// privateSuffixes end names that nobody can register in public DNS.
var privateSuffixes = [...]string{".localhost", ".svc", ".cluster.local", ".internal", ".consul"}

// admit refuses what a web page may have sent. The handler serves no page, so
// even a request from its own origin is not the operator's.
func (h *Handler) admit(r *http.Request) *refusal {
	if site := r.Header.Get("Sec-Fetch-Site"); r.Header.Get("Origin") != "" || site != "" && site != "none" {
		return refuse(http.StatusForbidden, "requests from web pages are refused: use the address bar, curl or the rollcall command")
	}
	// A page can point its own name at this address, and its reads then carry neither header.
	if host := strings.ToLower((&url.URL{Host: r.Host}).Hostname()); !h.isOwn(host) {
		return refuse(http.StatusForbidden, "the host name %.80q is refused: use an IP address, or add the name to admin.Options.Hosts", host)
	}
	return nil
}

func (h *Handler) isOwn(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil || !strings.Contains(host, ".") {
		return true
	}
	host = strings.TrimSuffix(host, ".")
	return slices.ContainsFunc(privateSuffixes[:], func(suffix string) bool { return strings.HasSuffix(host, suffix) }) ||
		slices.ContainsFunc(h.options.Hosts, func(name string) bool { return strings.EqualFold(name, host) })
}
