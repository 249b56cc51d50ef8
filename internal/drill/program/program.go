// Package program builds the example programs and runs them in tests, as a user would.
package program

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/local"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registry"
)

// Program is a main package that has been built.
type Program struct {
	// Path is the executable.
	Path string

	source string
}

// Build builds the main package in a folder.
func Build(t testing.TB, dir string) Program {
	t.Helper()
	source, err := filepath.Abs(dir)
	if err != nil {
		t.Fatal(err)
	}
	p := Program{Path: filepath.Join(t.TempDir(), filepath.Base(source)+".exe"), source: source}
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", p.Path, dir).CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", dir, err, out)
	}
	return p
}

// Start runs the program with the rollcall.yaml beside its source, but on the given
// registry and address, and returns once it has registered.
func (p Program) Start(t testing.TB, registry, listen string) *testserver.Process {
	t.Helper()
	log := filepath.Join(t.TempDir(), "log")
	return testserver.Run(t, testserver.Command{
		Path: "/bin/sh", Args: []string{"-c", `exec "$0" 2>"$1"`, p.Path, log},
		Env: []string{
			"ROLLCALL_CONFIG=" + filepath.Join(p.source, "rollcall.yaml"),
			"ROLLCALL_REGISTRY=" + registry, "ROLLCALL_LISTEN=" + listen,
		},
		Ready: func(context.Context) error {
			text, err := os.ReadFile(log)
			if err == nil && !strings.Contains(string(text), "INFO registered") {
				err = errors.New("it has not registered:\n" + string(text))
			}
			return err
		},
	})
}

// LocalRegistry returns the URL of a local registry that only this test uses.
func LocalRegistry(t testing.TB) string { return "local://" + filepath.ToSlash(t.TempDir()) }

// Call returns the body of the answer, whatever its status.
func Call(ctx context.Context, client *http.Client, method, url string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return "", err
	}
	res, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	return string(body), err
}

// CheckGreeter runs the program in dir, and checks that it answers at
// http://greeter/hello and is no longer listed after it is told to stop.
func CheckGreeter(t *testing.T, dir, want string) {
	t.Helper()
	url := LocalRegistry(t)
	greet := func() (string, error) {
		node, err := rollcall.New(t.Context(), rollcall.Config{Registry: registry.Config{URL: url}},
			rollcall.Options{Backends: []registry.Backend{local.Backend}, Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = node.Close(t.Context()) }()
		return Call(t.Context(), node.Client().Client, http.MethodGet, "http://greeter/hello")
	}

	greeter := Build(t, dir).Start(t, url, "127.0.0.1:0")
	if got, err := greet(); err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	greeter.Terminate()
	if got, err := greet(); !errors.Is(err, loadbalancer.ErrNoInstances) {
		t.Errorf("after the stop, got %q, %v; want no instances", got, err)
	}
}
