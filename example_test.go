package rollcall_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/memory"
)

// A service registers itself and calls itself by its service ID. A real one would
// read its config from rollcall.yaml, and end with Run.
func Example() {
	var peers *rollcall.Client
	app := fx.New(
		rollcall.Module(memory.Backend),
		rollcall.HTTPServer(),
		rollcall.Configure(func(cfg *rollcall.Config) {
			cfg.Self.Service, cfg.Registry.URL, cfg.Listen = "inventory", "memory://", "127.0.0.1:0"
		}),
		fx.Provide(func() http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "stock of ", r.URL.Path) })
		}),
		fx.Populate(&peers), fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)),
	)
	if err := app.Start(context.Background()); err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = app.Stop(context.Background()) }()

	res, err := peers.Get("http://inventory/items/42")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(res.Body)
	fmt.Println(string(body))
	// Output: stock of /items/42
}
