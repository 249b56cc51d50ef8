// Package ui serves the live page of the rollcall command, on loopback only.
package ui

import (
	"context"
	"errors"

	"github.com/rollcall/rollcall/registry"
)

// Options say where the page is served and what it is called.
type Options struct {
	// Listen is a loopback address, such as "127.0.0.1:7070" or ":7070". Empty means a free port.
	Listen string
	// Title names the fleet on the page. It must hold no secret.
	Title string
	// Ready, if set, is called once with the page's URL.
	Ready func(url string)
}

// Serve shows the services of discovery until ctx ends, and then returns nil.
func Serve(ctx context.Context, discovery registry.Discovery, options Options) error {
	return errors.ErrUnsupported
}
