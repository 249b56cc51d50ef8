// Package wire is the drills' service on HTTP and on gRPC, for any library to serve and call.
package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/drill"
)

// Handler serves GET /items?id=ID, and POST /items with the ID as its body.
func Handler(app *drill.App) http.Handler {
	answer := func(w http.ResponseWriter, r *http.Request, kind drill.Kind, text string) {
		id, err := strconv.ParseUint(text, 10, 64)
		if err == nil {
			err = app.Handle(r.Context(), drill.Call{Protocol: drill.HTTP, Kind: kind, ID: id})
		}
		switch {
		case errors.Is(err, drill.ErrRefused):
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		default:
			fmt.Fprint(w, id)
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /items", func(w http.ResponseWriter, r *http.Request) { answer(w, r, drill.Read, r.FormValue("id")) })
	mux.HandleFunc("POST /items", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A part of an ID would be another's.
		if int64(len(body)) != r.ContentLength {
			body = nil
		}
		answer(w, r, drill.Write, string(body))
	})
	return mux
}

// CallHTTP makes a call to host with do, such as an [http.Client]'s.
func CallHTTP(ctx context.Context, do func(*http.Request) (*http.Response, error), host string, call drill.Call) error {
	id := strconv.FormatUint(call.ID, 10)
	method, url, body := http.MethodGet, "http://"+host+"/items?id="+id, ""
	if call.Kind == drill.Write {
		method, url, body = http.MethodPost, "http://"+host+"/items", id
	}
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	res, err := do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	switch {
	case err != nil:
		return fmt.Errorf("reading the answer: %w", err)
	case res.StatusCode == http.StatusServiceUnavailable:
		return drill.ErrRefused
	case string(answer) != id:
		return fmt.Errorf("call %s got the answer %s: %q", id, res.Status, answer)
	}
	return nil
}
