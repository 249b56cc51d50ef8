package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// asCommand makes the test binary the command, for tests of signals and variables.
const asCommand = "RUN_AS_ROLLCALL"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "ROLLCALL_") && !strings.HasPrefix(name, "ROLLCALL_TEST_") {
			_ = os.Unsetenv(name)
		}
	}
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("never saw %s", what)
		}
	}
}

// user runs the command with some flags.
type user struct {
	testing.TB
	flags []string
}

func at(t testing.TB, url string) user { return user{t, []string{"--timeout=30s", "--registry", url}} }

func configured(t testing.TB, yaml string, args ...any) user {
	path := filepath.Join(t.TempDir(), "rollcall.yaml")
	must(t, os.WriteFile(path, fmt.Appendf(nil, yaml, args...), 0o600))
	return user{t, []string{"--timeout=30s", "--config", path}}
}

func localURL(t testing.TB) string {
	return "local:///" + strings.TrimPrefix(filepath.ToSlash(t.TempDir()), "/")
}

type result struct {
	testing.TB
	out, err string
}

// run fails the test unless the command exits with the code.
func (u user) run(code int, args ...string) result {
	u.Helper()
	var out, errOut bytes.Buffer
	if got := run(u.Context(), append(append([]string{}, u.flags...), args...), strings.NewReader("piped"), &out, &errOut); got != code {
		u.Fatalf("rollcall %q exited with %d, want %d:\n%s%s", args, got, code, &out, &errOut)
	}
	if testing.Verbose() && out.Len() < 4000 {
		u.Logf("$ rollcall %s\n%s%s", strings.Join(args, " "), &out, &errOut)
	}
	return result{u.TB, out.String(), errOut.String()}
}

// says compares with runs of white space taken as one.
func (r result) says(texts ...string) result {
	r.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(r.out+" "+r.err), " "), text) {
			r.Errorf("no %q in:\n%s%s", text, r.out, r.err)
		}
	}
	return r
}

func (r result) omits(texts ...string) result {
	r.Helper()
	for _, text := range texts {
		if strings.Contains(r.out+r.err, text) {
			r.Errorf("%q is in:\n%s%s", text, r.out, r.err)
		}
	}
	return r
}

func decoded[T any](r result) (value T) {
	r.Helper()
	must(r, json.Unmarshal([]byte(r.out), &value))
	return value
}

// running is a command that goes on until it is stopped.
type running struct {
	testing.TB
	stop func()
	mu   sync.Mutex
	text strings.Builder
}

func (r *running) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.Write(p)
}

func (r *running) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.String()
}

func (r *running) awaits(text string) {
	r.Helper()
	eventually(r, text, func() bool { return strings.Contains(strings.Join(strings.Fields(r.String()), " "), text) })
}

func (u user) start(args ...string) *running {
	ctx, cancel := context.WithCancel(context.Background())
	r, code := &running{TB: u.TB}, make(chan int)
	go func() { code <- run(ctx, append(append([]string{}, u.flags...), args...), nil, r, r) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		if got := <-code; got != exitOK || u.Failed() {
			u.Errorf("rollcall %q exited with %d:\n%s", args, got, r)
		}
	})
	u.Cleanup(r.stop)
	return r
}

// owner returns a client of the registry that has registered the instances.
func owner(t testing.TB, url string, instances ...registration.Instance) *registry.Registry {
	t.Helper()
	r, err := registry.Open(t.Context(), registry.Config{URL: url}, registry.Options{Logger: slog.New(slog.DiscardHandler)}, adapters.All()...)
	must(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = r.Close(ctx)
	})
	for _, instance := range instances {
		must(t, r.Register(t.Context(), instance))
	}
	return r
}

// peer serves as an instance of inventory that echoes its ID and the request.
func peer(t testing.TB, id, version string) (registration.Instance, *httptest.Server) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "session=hunter2")
		if r.URL.Path == "/missing" {
			w.WriteHeader(http.StatusNotFound)
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s got %s %s %s %s", id, r.Method, r.URL, r.Header.Get("X-User"), body)
	}))
	// On a reserved port, nothing else can answer once a test has closed the server.
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", testserver.FreeAddr(t))
	must(t, errors.Join(err, server.Listener.Close()))
	server.Listener = listener
	server.Start()
	t.Cleanup(server.Close)
	return registration.Instance{
		ID: id, Service: "inventory", Host: "127.0.0.1", Port: server.Listener.Addr().(*net.TCPAddr).Port, Metadata: map[string]string{"version": version},
	}, server
}
