package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/internal/masked"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
)

func (h *Handler) balancer(w http.ResponseWriter, service string) *refusal {
	views := h.node.Balancer().Inspect()
	if service != "" {
		views = slices.DeleteFunc(views, func(view loadbalancer.ServiceView) bool { return view.Service != service })
		if len(views) == 0 {
			return h.notFollowed(service, "")
		}
	}
	for _, view := range views {
		for i := range view.Instances {
			instance := &view.Instances[i].Instance
			instance.Metadata = masked.Metadata(instance.Metadata)
		}
	}
	writeJSON(w, views)
	return nil
}

func (h *Handler) explain(ctx context.Context, w http.ResponseWriter, question Question) *refusal {
	req, err := question.Request(ctx)
	if err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	service := req.URL.Hostname()
	if err := h.guardSecrets(service, question); err != nil {
		return err
	}
	explanation, err := h.node.Balancer().ExplainFollowed(req.Context(), question.Protocol, loadbalancer.Call{
		Call:   routing.Call{Service: service, Header: routing.HTTPHeader(req.Header), Path: req.URL.Path, RawQuery: req.URL.RawQuery},
		Secure: req.URL.Scheme == "https",
	})
	// The config bounds the watches that this can start.
	if _, configured := h.node.Config().Services[service]; configured && question.Protocol == "" && errors.Is(err, loadbalancer.ErrNotFollowed) {
		explanation, err = h.node.Balancer().Transport().Explain(req)
	}
	// Again, as the list may have changed, or only now have come.
	if err := h.guardSecrets(service, question); err != nil {
		return err
	}
	switch {
	case errors.Is(err, loadbalancer.ErrNotFollowed):
		return h.notFollowed(service, question.Protocol)
	case errors.Is(err, routing.ErrInvalid):
		return refuse(http.StatusBadRequest, "%v", err)
	case err != nil:
		return refuse(http.StatusServiceUnavailable, "%v", err)
	}
	writeJSON(w, explanation)
	return nil
}

func (h *Handler) notFollowed(service, protocol string) *refusal {
	text := fmt.Sprintf("%v to %.80q", loadbalancer.ErrNotFollowed, service)
	switch followed := h.node.Balancer().Followed(); {
	case slices.Contains(followed, service):
		text += fmt.Sprintf(" over %.20q", protocol)
	case len(followed) > 10:
		text += fmt.Sprintf(": the nearest that it calls is %q", config.Nearest(service, followed))
	case len(followed) > 0:
		text += ": it calls " + strings.Join(followed, ", ")
	}
	return refuse(http.StatusNotFound, "%s", text)
}

// guardSecrets refuses a selector on a key whose value is masked for any instance:
// whether it matches would give the value away, with wildcards letter by letter.
func (h *Handler) guardSecrets(service string, question Question) *refusal {
	selectors, _ := question.selectors() // Request has checked them.
	if len(selectors) == 0 {
		return nil
	}
	isMasked := h.maskedKeys(service)
	for _, selector := range selectors {
		for _, key := range selector.Keys() {
			if isMasked[key] || masked.NamesSecret(key) {
				return refuse(http.StatusForbidden, "a selector may not name %.80q, whose value shows as %s: the answer would give it away", key, masked.Placeholder)
			}
		}
	}
	return nil
}

func (h *Handler) maskedKeys(service string) map[string]bool {
	keys := map[string]bool{}
	for _, view := range h.node.Balancer().Inspect() {
		if view.Service != service {
			continue
		}
		for _, listed := range view.Instances {
			for key, value := range listed.Instance.Metadata {
				if !keys[key] && masked.Value(key, value) != value {
					keys[key] = true
				}
			}
		}
	}
	return keys
}
