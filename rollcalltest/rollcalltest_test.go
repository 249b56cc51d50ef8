package rollcalltest_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/rollcalltest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func echo(name string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, name, " ", r.URL.Path, " ", string(body))
	})
}

func text(res *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(res.Body)
	return strings.TrimSpace(string(body))
}

func post(client *rollcall.Client, url string) string {
	return text(client.Post(url, "text/plain", strings.NewReader("body")))
}

func TestIgnoresTheEnvironment(t *testing.T) {
	t.Setenv("ROLLCALL_CONFIG", "missing.yaml")
	t.Setenv("ROLLCALL_REGISTRY", "not a URL")
	t.Setenv("HTTP_PROXY", "http://127.0.0.1:1")
	client := rollcalltest.NewClient(t, rollcalltest.Peer{Service: "inventory", Handler: echo("a")})
	if got := post(client, "http://inventory/items"); got != "a /items body" {
		t.Errorf("got %q", got)
	}
}

func TestDeadPeerIsHiddenWithoutWaiting(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		client := rollcalltest.NewClient(t, rollcalltest.Peer{Service: "inventory"}, rollcalltest.Peer{Service: "inventory", Handler: echo("alive")})
		began := time.Now()
		for range 20 {
			if got := post(client, "http://inventory/"); got != "alive / body" {
				t.Fatalf("got %q", got)
			}
		}
		if waited := time.Since(began); waited != 0 {
			t.Errorf("the calls slept for %s", waited)
		}
	})
}

func TestUnknownServiceIsTheTypedError(t *testing.T) {
	t.Parallel()
	res, err := rollcalltest.NewClient(t).Get("http://inventory/")
	if err == nil {
		res.Body.Close()
	}
	if !errors.Is(err, loadbalancer.ErrNoInstances) {
		t.Errorf("got %v", err)
	}
}

func TestConfigSteersCalls(t *testing.T) {
	t.Parallel()
	cfg := loadbalancer.Config{Services: map[string]loadbalancer.ServiceConfig{
		"inventory": {BasePath: "/api", Routing: routing.ServiceConfig{Selector: routing.Equal("version", "1.10")}},
	}}
	client := rollcalltest.NewClientWithConfig(t, cfg,
		rollcalltest.Peer{Service: "inventory", Handler: echo("old"), Metadata: map[string]string{"version": "1.1"}},
		rollcalltest.Peer{Service: "inventory", Handler: echo("new"), Metadata: map[string]string{"version": "1.10"}},
	)
	for range 20 {
		if got := post(client, "http://inventory/items"); got != "new /api/items body" {
			t.Fatalf("got %q", got)
		}
	}
}

// exampleT stands in for the *testing.T that a test would pass.
type exampleT struct{ cleanups []func() }

func (*exampleT) Helper()                           {}
func (t *exampleT) Cleanup(cleanup func())          { t.cleanups = append(t.cleanups, cleanup) }
func (*exampleT) Fatalf(format string, args ...any) { log.Panicf(format, args...) }

func (t *exampleT) end() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}

func ExampleNewClient() {
	t := &exampleT{}
	defer t.end()

	client := rollcalltest.NewClient(t, rollcalltest.Peer{
		Service: "inventory",
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "7 in stock") }),
	})
	res, err := client.Get("http://inventory/items/42")
	if err != nil {
		t.Fatalf("%v", err)
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(res.Body)
	fmt.Println(string(body))
	// Output: 7 in stock
}
