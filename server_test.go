package rollcall_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registry"
)

func TestOpenEventStreamDoesNotFailTheStop(t *testing.T) {
	t.Parallel()
	events := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	for _, server := range []fx.Option{
		fx.Options(rollcall.HTTPServer(), fx.Provide(func() http.Handler { return events })),
		fx.Options(fx.Provide(tutorialServer), fx.Invoke(func(server *http.Server) { server.Handler = events })),
	} {
		f := newFleet(t)
		app, _ := f.start("service: pay", server)
		_, caller := f.start("")
		req, err := http.NewRequestWithContext(t.Context(), "GET", "http://pay/", nil)
		must(t, err)
		req.Header.Set("Accept", "text/event-stream")
		res, err := caller.Client().Do(req)
		must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), fx.DefaultTimeout)
		err = app.Stop(ctx)
		cancel()
		must(t, res.Body.Close())
		must(t, err)
	}
}

func TestWaysToStartTheAppsOwnServer(t *testing.T) {
	t.Parallel()
	serve := func(server *http.Server) { go func() { _ = server.ListenAndServe() }() }
	inHook := fx.Invoke(func(lifecycle fx.Lifecycle, server *http.Server) {
		lifecycle.Append(fx.StartHook(func() { serve(server) }))
	})
	on := func(addr string) fx.Option {
		return fx.Provide(func(lifecycle fx.Lifecycle) *http.Server {
			server := &http.Server{Addr: addr}
			lifecycle.Append(fx.StopHook(server.Shutdown))
			return server
		})
	}
	for _, start := range []fx.Option{inHook, fx.Invoke(serve)} {
		f := newFleet(t)
		f.start("service: pay", on("127.0.0.1:0"), start)
		if listed := f.listed("pay"); len(listed) != 1 {
			t.Errorf("listed as %v", listed)
		}
	}

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	synctest.Test(t, func(t *testing.T) { // Nothing gets to listen, so the clock can be synctest's.
		f := newFleet(t)
		ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
		defer cancel()
		failsWith(t, f.app("service: pay", f.module(), on(taken.Addr().String()), inHook).Start(ctx), "is its port taken")
		failsWith(t, f.app("service: pay\nlisten: "+taken.Addr().String(), f.module(), answering("a")).Start(t.Context()), "address already in use")
		if listed := f.listed("pay"); len(listed) != 0 {
			t.Errorf("another process's port is listed: %v", listed)
		}
	})
}

func TestSignalDuringTheStartIsACleanStop(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	node, err := rollcall.New(t.Context(), f.config("service: pay"), rollcall.Options{Backends: []registry.Backend{f.store.Backend()}, Logger: f.logger()})
	must(t, err)
	node.Watch(&http.Server{}) // slow to start
	ctx, signal := context.WithCancel(t.Context())
	must(t, node.Run(ctx, func(context.Context, func()) (func(context.Context) error, error) {
		signal()
		return func(context.Context) error { return nil }, nil
	}))
}

func TestListenTLSIsNotIgnoredByTheAppsOwnServer(t *testing.T) {
	t.Parallel()
	f, files := newFleet(t), testserver.NewCA(t).Issue("127.0.0.1")
	yaml := fmt.Sprintf("service: pay\nlisten_tls: {cert_file: %q, key_file: %q}", files.CertFile, files.KeyFile)
	app := f.app(yaml, f.module(), fx.Provide(tutorialServer))
	failsWith(t, app.Start(t.Context()), "listen_tls")
	must(t, app.Stop(t.Context()))
}
