// Package admin shows an operator the inside of a running service: Spring's
// serviceregistry endpoint, the balancer's live view, and where a call would go.
//
// Nothing is served until the app mounts a [Handler], at a path of its choice:
//
//	mux.Handle("/actuator/", admin.New(node, admin.Options{}))
//
// The handler checks no login. Mount it on a private port, or behind the app's own check.
package admin

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"time"

	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
)

// Header is on every response of a [Handler], to tell it from the rest of the app. Its value is the version of the JSON.
const Header = "Rollcall-Admin"

// Limits on what requests can cost the process.
const (
	maxReads       = 4 // at once
	maxBodyBytes   = 128 << 10
	requestTimeout = 10 * time.Second
)

// Options say what a [Handler] allows. The zero value is read-only.
type Options struct {
	// AllowWrites lets a POST to serviceregistry change the instance's status.
	AllowWrites bool
	// Hosts are further names under which the handler is reached, such as
	// "orders.example.com". IP addresses and private names need no entry.
	Hosts []string
}

// Handler serves serviceregistry, balancer and explain. It goes by the last
// segment of the path, so it needs no [http.StripPrefix].
type Handler struct {
	node    *rollcall.Node
	options Options
	reads   chan struct{}
}

// New returns the handler for a node.
func New(node *rollcall.Node, options Options) *Handler {
	options.Hosts = slices.Clone(options.Hosts)
	return &Handler{node: node, options: options, reads: make(chan struct{}, maxReads)}
}

// Module provides a *[Handler] to an fx app that has [rollcall.Module]. The app mounts it.
func Module(options Options) fx.Option {
	return fx.Module("rollcall-admin", fx.Provide(func(node *rollcall.Node) *Handler { return New(node, options) }))
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(Header, "1")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	if err := h.serve(w, r); err != nil {
		http.Error(w, err.text, err.status)
	}
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) *refusal {
	if err := h.admit(r); err != nil {
		return err
	}
	// Not the request's context: the route that it arrived on is no part of a question.
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	defer context.AfterFunc(r.Context(), cancel)()

	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	posts := r.Method == http.MethodPost
	switch name := path.Base(r.URL.Path); {
	case name == "serviceregistry" && posts && h.options.AllowWrites:
		return h.setStatus(ctx, w, r)
	case name == "serviceregistry" && posts:
		return refuse(http.StatusForbidden, "this handler is read-only: the app can set admin.Options.AllowWrites, or use rollcall status")
	case name == "serviceregistry" && reads:
		return h.inTurn(ctx, w, func() *refusal { return h.status(ctx, w) })
	case name == "balancer" && reads:
		return h.inTurn(ctx, w, func() *refusal { return h.balancer(w, r.URL.Query().Get("service")) })
	case name == "explain" && posts:
		var question Question
		if err := readJSON(w, r, &question); err != nil {
			return err
		}
		return h.inTurn(ctx, w, func() *refusal { return h.explain(ctx, w, question) })
	case methods[name] != "":
		w.Header().Set("Allow", methods[name])
		return refuse(http.StatusMethodNotAllowed, "%s takes %s", name, methods[name])
	}
	return refuse(http.StatusNotFound, "Rollcall's admin handler serves serviceregistry, balancer and explain")
}

var methods = map[string]string{"serviceregistry": "GET, HEAD, POST", "balancer": "GET, HEAD", "explain": "POST"}

// inTurn bounds the memory and the registry calls that reads take. Writes do not queue behind them.
func (h *Handler) inTurn(ctx context.Context, w http.ResponseWriter, read func() *refusal) *refusal {
	select {
	case h.reads <- struct{}{}:
		defer func() { <-h.reads }()
	case <-ctx.Done():
		w.Header().Set("Retry-After", "1")
		return refuse(http.StatusTooManyRequests, "%d other requests are being answered: try again", maxReads)
	}
	return read()
}

// refusal is an answer other than 200.
type refusal struct {
	status int
	text   string
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Sprintf(format, args...)}
}
