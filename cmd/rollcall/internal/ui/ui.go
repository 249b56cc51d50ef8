// Package ui serves the live page of the rollcall command, on loopback only.
//
// The fleet is kept, searched and paged here. The page polls for what fits on its
// screen, so its work does not grow with the fleet.
package ui

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"github.com/rollcall/rollcall/registry"
)

//go:embed page
var files embed.FS

// ErrListen marks an [Options.Listen] that cannot be used.
var ErrListen = errors.New("cannot serve the page")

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
// If discovery is a [registry.Hider], its hidden instances show too.
func Serve(ctx context.Context, discovery registry.Discovery, options Options) error {
	page, err := fs.Sub(files, "page")
	if err != nil {
		return err
	}
	listener, err := listenOnLoopback(options.Listen)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrListen, err)
	}
	f := newFleet(options.Title)
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.HandleFunc("GET /view", f.serveView)
	server := &http.Server{Handler: guard(mux), ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, MaxHeaderBytes: 256 << 10}

	var running sync.WaitGroup
	defer running.Wait()
	following, stop := context.WithCancel(ctx)
	defer stop()
	running.Go(func() { f.follow(following, discovery) })
	running.Go(func() {
		<-following.Done()
		_ = server.Close() // Nothing is written through the page, so nothing is lost.
	})
	if options.Ready != nil {
		options.Ready("http://" + listener.Addr().String() + "/")
	}
	if err := server.Serve(listener); ctx.Err() == nil {
		return fmt.Errorf("cannot serve the page: %w", err)
	}
	return nil
}

// serveView answers 204 to a page that already shows the latest revision.
func (f *fleet) serveView(w http.ResponseWriter, r *http.Request) {
	parameters := r.URL.Query()
	q, err := parseQuery(parameters)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	state := f.state()
	if parameters.Get("seen") == state.revision {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(state.view(q)) // The page has gone, and will ask again if it returns.
}
