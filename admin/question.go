package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
)

// Question describes a call. As JSON it is the body of a POST to explain.
type Question struct {
	// URL is a service ID, or a URL whose host is one: "inventory", "inventory/items?id=1", "https://inventory".
	URL string `json:"url"`
	// Header holds the call's headers.
	Header http.Header `json:"header,omitempty"`
	// Selectors are a selector and then its fallbacks, as for [routing.WithSelector].
	Selectors []string `json:"selectors,omitempty"`
	// Lane is as for [routing.WithLane].
	Lane string `json:"lane,omitempty"`
	// Key is the call's key for splits and for consistent hashing.
	Key string `json:"key,omitempty"`
	// Protocol chooses among the views of a service that is called in several ways: "http", "grpc" or "tcp".
	Protocol string `json:"protocol,omitempty"`
}

// Request returns the call as a GET request, with its route in its context.
func (q Question) Request(ctx context.Context) (*http.Request, error) {
	ctx, err := q.route(ctx)
	if err != nil {
		return nil, err
	}
	target := q.URL
	if first, _, _ := strings.Cut(target, "/"); !strings.HasSuffix(first, ":") {
		target = "http://" + target
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil || req.URL.Scheme != "http" && req.URL.Scheme != "https" || req.URL.Host == "" {
		// Without the URL, which may hold a password.
		return nil, errors.New("the URL cannot be read: write a service ID and a path, such as inventory/items")
	}
	if err := registration.ValidateService(req.URL.Hostname()); err != nil {
		return nil, err
	}
	for name, values := range q.Header {
		for _, value := range values {
			req.Header.Add(name, value)
		}
	}
	return req, nil
}

func (q Question) selectors() ([]routing.Selector, error) {
	selectors := make([]routing.Selector, len(q.Selectors))
	for i, text := range q.Selectors {
		var err error
		if selectors[i], err = routing.ParseSelector(text); err != nil {
			return nil, fmt.Errorf("selector: %w", err)
		}
	}
	return selectors, nil
}

func (q Question) route(ctx context.Context) (context.Context, error) {
	selectors, err := q.selectors()
	if err != nil {
		return nil, err
	}
	if len(selectors) > 0 {
		ctx = routing.WithSelector(ctx, selectors[0], selectors[1:]...)
	}
	if q.Lane != "" {
		ctx = routing.WithLane(ctx, q.Lane)
	}
	if q.Key != "" {
		ctx = loadbalancer.WithHashKey(routing.WithSplitKey(ctx, q.Key), q.Key)
	}
	return ctx, nil
}
