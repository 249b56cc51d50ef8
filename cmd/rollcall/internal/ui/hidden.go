package ui

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

const (
	parallelHidden = 16
	// hiddenPatience is the longest that a change waits for the hidden instances.
	hiddenPatience = 2 * time.Second
	// hiddenEvery is how often they are read while there are any. No watch tells when one ends.
	hiddenEvery = 5 * time.Second
)

// hiddenReader reads the instances that a registry keeps from its watchers.
type hiddenReader struct {
	hider  registry.Hider
	turns  chan struct{}
	denied atomic.Bool // asking again would only cost the server a login
}

// newHiddenReader returns nil, which reads none, if discovery hides nothing.
func newHiddenReader(discovery registry.Discovery) *hiddenReader {
	if hider, ok := discovery.(registry.Hider); ok {
		return &hiddenReader{hider: hider, turns: make(chan struct{}, parallelHidden)}
	}
	return nil
}

// read returns the service's hidden instances, or else the last ones, and when to read them again.
func (h *hiddenReader) read(ctx context.Context, service string, last []registration.Instance) ([]registration.Instance, <-chan time.Time) {
	if h == nil || h.denied.Load() {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, hiddenPatience)
	defer cancel()
	select {
	case h.turns <- struct{}{}:
		defer func() { <-h.turns }()
	case <-ctx.Done():
		return last, time.After(hiddenEvery)
	}
	hidden, err := h.hider.Hidden(ctx, service)
	if errors.Is(err, registry.ErrDenied) {
		h.denied.Store(true)
	}
	switch {
	case err != nil:
		return last, time.After(hiddenEvery)
	case len(hidden) > 0:
		return hidden, time.After(hiddenEvery)
	}
	return nil, nil
}
