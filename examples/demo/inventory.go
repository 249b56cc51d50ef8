package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"time"

	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/local"
	"github.com/rollcall/rollcall/autoregister"
)

// serveInventory is one instance of the service. It answers with its name.
func serveInventory(name string) {
	fx.New(
		rollcall.Module(local.Backend),
		rollcall.HTTPServer(),
		fx.Provide(func() http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				time.Sleep(20 * time.Millisecond) // So that calls are in flight when it stops.
				fmt.Fprint(w, name)
			})
		}),

		// The rest ties the process to the demo, and keeps it quiet.
		rollcall.OnEvent(func(event autoregister.Event) {
			if event.Kind == autoregister.AfterRegister && event.Err == nil {
				fmt.Println(event.Instance.Addr())
			}
		}),
		fx.Invoke(stopAtEndOfInput),
		fx.NopLogger,
		fx.Supply(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))),
	).Run()
}

// stopAtEndOfInput does what SIGTERM would, on any system and however the demo ends.
func stopAtEndOfInput(lifecycle fx.Lifecycle, app fx.Shutdowner) {
	lifecycle.Append(fx.StartHook(func(context.Context) {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			_ = app.Shutdown()
		}()
	}))
}
