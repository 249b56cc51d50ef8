package routing

import (
	"context"
	"fmt"
	"net/http"
	"strings"
)

// inbound is what the request being served passes on to its calls.
type inbound struct {
	tags    tags
	carried []field
	// foreignHint is a hint that is not to be obeyed. A proxy may copy it to an
	// outgoing request, where it would pass for the program's own.
	foreignHint string
	hintChecked bool
	err         error // fails the request's calls, as their route is unknown
}

func (in *inbound) isSet() bool {
	return in.tags != tags{} || in.carried != nil || in.hintChecked || in.err != nil
}

// isOwnHint reports whether an outgoing hint is certainly not a stranger's.
// In a handler that the middleware does not guard, there is no telling.
func (in *inbound) isOwnHint(ctx context.Context, hint string) bool {
	if in.hintChecked {
		return hint != in.foreignHint
	}
	return ctx.Value(http.ServerContextKey) == nil
}

// Middleware applies [Router.Inbound] to each request's context.
func (r *Router) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if in, changed := r.inboundOf(req.Context(), HTTPHeader(req.Header)); changed {
			req = req.WithContext(withInbound(req.Context(), in))
		}
		next.ServeHTTP(w, req)
	})
}

// Inbound returns a context whose calls continue the route of a request with
// these headers, as far as the config trusts them. It returns ctx itself if
// there is nothing to continue.
func (r *Router) Inbound(ctx context.Context, header Header) context.Context {
	if in, changed := r.inboundOf(ctx, header); changed {
		return withInbound(ctx, in)
	}
	return ctx
}

func withInbound(ctx context.Context, in inbound) context.Context {
	return with(ctx, func(w *wishes) { w.inbound = in })
}

func (r *Router) inboundOf(ctx context.Context, h Header) (in inbound, changed bool) {
	s := r.settings
	if s.strip {
		return inbound{}, wishesOf(ctx).inbound.isSet()
	}
	in.hintChecked = !s.trustLanes && r.anyHinted.Load()
	tagged := false
	for key, values := range h.fields {
		kind := s.kindOf(key)
		switch {
		case kind == ordinaryHeader || len(values) == 0:
		case !s.trusts(kind):
			r.sayDropped(kind, key)
			if hintHeader.is(key) {
				in.foreignHint = values[0]
			}
		case kind == nepxionOther:
			if len(in.carried) <= maxCarried {
				in.carried = append(in.carried, field{headerNameOf(key), values[0]})
			}
		case kind != identityHeader:
			tagged = true
		}
	}
	if tagged {
		in.err = s.readTags(&in.tags, h)
	}
	for _, name := range s.carry {
		if value, present := h.first(name); present {
			in.carried = append(in.carried, field{name, value})
		}
	}
	if err := checkCarried(in.carried); err != nil {
		in.carried, in.err = nil, err
	}
	// A context may come from an earlier request, whose route must not last.
	return in, in.isSet() || wishesOf(ctx).inbound.isSet()
}

func checkCarried(carried []field) error {
	size := 0
	for _, f := range carried {
		size += len(f.name.lower) + len(f.value)
	}
	if len(carried) > maxCarried || size > maxCarriedBytes {
		return fmt.Errorf("%w: the inbound request has more than %d headers, or %d bytes of them, to pass on",
			ErrInvalid, maxCarried, maxCarriedBytes)
	}
	return nil
}

func (s *settings) trusts(kind headerKind) bool {
	if kind == laneOrHintHeader {
		return s.trustLanes
	}
	return s.trustNepxion
}

// sayDropped logs once for each setting that would have kept a header.
func (r *Router) sayDropped(kind headerKind, key string) {
	said, setting := &r.saidNepxion, "routing.nepxion.enabled"
	if kind == laneOrHintHeader {
		said, setting = &r.saidLanes, "routing.lanes.enabled"
	}
	if !said.Load() && !said.Swap(true) {
		r.logger.Warn("dropping routing headers: they neither steer calls nor travel on",
			"header", shown(strings.ToLower(key)), "to_obey_set", setting, "to_silence_set", "routing.gateway.strip")
	}
}
