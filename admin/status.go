package admin

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/rollcall/rollcall/autoregister"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// status answers with the bare status, as Spring does. An instance that has no
// record at the moment, as when it is not ready, is DOWN.
func (h *Handler) status(ctx context.Context, w http.ResponseWriter) *refusal {
	status, err := h.node.Auto().Status(ctx)
	if err != nil && !errors.Is(err, registry.ErrNotRegistered) {
		return registryRefusal(err)
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, status.String())
	return nil
}

func (h *Handler) setStatus(ctx context.Context, w http.ResponseWriter, r *http.Request) *refusal {
	var body struct {
		Status *registration.Status `json:"status"`
	}
	if err := readJSON(w, r, &body); err != nil {
		return err
	}
	if body.Status == nil {
		return refuse(http.StatusBadRequest, `the body has no status: send {"status":"OUT_OF_SERVICE"}, DOWN or UP`)
	}
	switch err := h.node.Auto().SetStatus(ctx, *body.Status); {
	case err != nil && ctx.Err() != nil:
		return refuse(http.StatusServiceUnavailable, "the status will be written once the registry answers: %v", err)
	case err != nil:
		return registryRefusal(err)
	}
	return nil
}

func registryRefusal(err error) *refusal {
	if errors.Is(err, autoregister.ErrNotStarted) {
		return refuse(http.StatusNotFound, "no registration found") // Spring's words
	}
	return refuse(http.StatusServiceUnavailable, "%v", err)
}
