// Command ownserver builds and runs its own *http.Server, as in fx's tutorial.
// Rollcall finds the server, and registers the port that it was given.
package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/local"
)

func main() {
	fx.New(
		rollcall.Module(local.Backend), // The only line that Rollcall adds.
		fx.Provide(newServer),
		fx.Invoke(func(*http.Server) {}),
	).Run()
}

func newServer(lifecycle fx.Lifecycle) *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /hello", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "hello from net/http")
	})
	server := &http.Server{Addr: "127.0.0.1:0", Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	lifecycle.Append(fx.Hook{
		OnStart: func(context.Context) error {
			listener, err := net.Listen("tcp", server.Addr)
			if err != nil {
				return err
			}
			go func() { _ = server.Serve(listener) }()
			return nil
		},
		OnStop: server.Shutdown,
	})
	return server
}
