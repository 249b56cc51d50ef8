package rollcall_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/fx"
	"go.uber.org/goleak"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fleet is a registry that the test's apps share, and their log.
type fleet struct {
	t     *testing.T
	store *memory.Store

	mu  sync.Mutex
	log strings.Builder
}

func newFleet(t *testing.T) *fleet { return &fleet{t: t, store: memory.NewStore()} }

func (f *fleet) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

func (f *fleet) logged(text string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Contains(f.log.String(), text)
}

func (f *fleet) logger() *slog.Logger { return slog.New(slog.NewTextHandler(f, nil)) }

// config returns the YAML as a config, on the fleet's registry and a free loopback port.
func (f *fleet) config(yaml string) rollcall.Config {
	f.t.Helper()
	cfg := rollcall.Config{Listen: "127.0.0.1:0", Registry: registry.Config{URL: "memory://"}}
	must(f.t, config.DecodeYAML("rollcall.yaml", []byte(yaml), &cfg))
	return cfg
}

func (f *fleet) app(yaml string, options ...fx.Option) *fx.App {
	cfg := f.config(yaml)
	return fx.New(fx.NopLogger, fx.Supply(f.logger()), rollcall.Configure(func(c *rollcall.Config) { *c = cfg }), fx.Options(options...))
}

func (f *fleet) module() fx.Option { return rollcall.Module(f.store.Backend()) }

// start runs an app with the module until the test ends.
func (f *fleet) start(yaml string, options ...fx.Option) (*fx.App, *rollcall.Node) {
	f.t.Helper()
	var node *rollcall.Node
	app := f.app(yaml, f.module(), fx.Populate(&node), fx.Options(options...))
	must(f.t, app.Start(f.t.Context()))
	f.t.Cleanup(func() { must(f.t, app.Stop(context.Background())) })
	return app, node
}

func (f *fleet) listed(service string) []registration.Instance {
	instances, _ := f.store.Driver().List(context.Background(), service)
	return instances
}

// answering serves the text.
func answering(text string) fx.Option {
	return fx.Options(rollcall.HTTPServer(), fx.Provide(func() http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
	}))
}

// call returns the body of the response, or the error's text.
func call(ctx context.Context, client *rollcall.Client, method, url string) string {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return err.Error()
	}
	res, err := client.Do(req)
	if err != nil {
		return err.Error()
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(res.Body)
	return string(body)
}

// answers waits until 40 calls in a row get exactly the wanted bodies, which are single letters.
func answers(t *testing.T, node *rollcall.Node, service, want string) {
	t.Helper()
	got := ""
	eventually(t, func() bool {
		seen := map[string]bool{}
		for range 40 {
			seen[call(t.Context(), node.Client(), "GET", "http://"+service)] = true
		}
		got = strings.Join(slices.Sorted(maps.Keys(seen)), "")
		return got == want
	}, func() string { return fmt.Sprintf("%s answers %q, want %q", service, got, want) })
}

func eventually(t *testing.T, holds func() bool, complaint func() string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal(complaint())
		}
	}
}

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func failsWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}
