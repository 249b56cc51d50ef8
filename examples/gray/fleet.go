package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"sync"

	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/local"
)

// instance is one copy of a service. In production each is a process, whose lane
// comes from ROLLCALL_METADATA=lane=gray.
type instance struct{ service, version, lane, next string }

// handler knows nothing of lanes: passing on the request's context is enough.
func (i instance) handler(peers *rollcall.Client) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, i.service, " ", i.version)
		if i.next != "" {
			fmt.Fprint(w, " > ", ask(r.Context(), peers, i.next))
		}
	})
}

func ask(ctx context.Context, peers *rollcall.Client, service string) string {
	req, _ := http.NewRequestWithContext(ctx, "GET", "http://"+service+"/", nil)
	res, err := peers.Do(req)
	if err != nil {
		return err.Error()
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		return err.Error()
	}
	return string(body)
}

// fleet runs instances that find each other through a folder.
type fleet struct {
	dir  string
	apps []*fx.App
}

func (f *fleet) start(ctx context.Context, i instance) (node *rollcall.Node, err error) {
	app := fx.New(
		rollcall.Module(local.Backend),
		rollcall.Configure(func(cfg *rollcall.Config) {
			*cfg = rollcall.Config{Listen: "127.0.0.1:0"}
			cfg.Registry.URL = (&url.URL{Scheme: "local", Path: path.Join("/", filepath.ToSlash(f.dir))}).String()
			cfg.Self.Service = i.service
			cfg.Self.Metadata = map[string]string{"version": i.version, "lane": i.lane}
			cfg.Routing.Lanes.Enabled = true
		}),
		rollcall.HTTPServer(),
		fx.Provide(i.handler),
		fx.Populate(&node),
		fx.Supply(slog.New(slog.DiscardHandler)),
		fx.NopLogger,
	)
	f.apps = append(f.apps, app)
	return node, app.Start(ctx)
}

func (f *fleet) stop() {
	var stopping sync.WaitGroup
	for _, app := range f.apps {
		stopping.Go(func() { _ = app.Stop(context.Background()) })
	}
	stopping.Wait()
}
