package static_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/rollcall/rollcall/adapters/static"
	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/registrytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, errors.Join(os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path)))
}

func open(t *testing.T, yaml string, options registry.Options) (*registry.Registry, error) {
	var cfg struct{ Registry registry.Config }
	must(t, config.DecodeYAML("rollcall.yaml", []byte("registry: "+yaml), &cfg))
	client, err := registry.Open(t.Context(), cfg.Registry, options, static.Backend)
	if err == nil {
		t.Cleanup(func() { must(t, client.Close(context.Background())) })
	}
	return client, err
}

func uris(t *testing.T, client *registry.Registry, service string) string {
	t.Helper()
	instances, err := client.Instances(t.Context(), service)
	must(t, err)
	var all []string
	for _, instance := range instances {
		all = append(all, instance.URI().String())
	}
	return strings.Join(all, " ")
}

func TestConformance(t *testing.T) {
	path := filepath.Join(t.TempDir(), "services.yaml")
	write(t, path, "services: {}")
	var mu sync.Mutex
	services := map[string][]string{}
	registrytest.Run(t, registrytest.Harness{
		Open: registrytest.Opener("static://?path="+path, static.Backend),
		Seed: func(t *testing.T, service string, instances []registration.Instance) {
			mu.Lock()
			defer mu.Unlock()
			services[service] = nil
			for _, instance := range instances {
				services[service] = append(services[service], instance.Addr())
			}
			data, err := json.Marshal(services)
			must(t, err)
			write(t, path, "services: "+string(data))
		},
	})
}

func TestWaysToWriteAList(t *testing.T) {
	for yaml, want := range map[string]string{
		"static://x=c:3,a.rpc=a:1,[::1]:2":                                "http://[::1]:2 http://a:1",
		"static://?services.a.rpc=https://a,http://b/&services.x=c:3":     "https://a:443 http://b:80",
		"{backend: static, services: {a.rpc: [a:1, {address: b:2}]}}":     "http://a:1 http://b:2",
		"{url: 'static://a.rpc=b:2', services: {a.rpc: [a:1], x: [c:3]}}": "http://b:2",
	} {
		client, err := open(t, yaml, registry.Options{})
		must(t, err)
		if got := uris(t, client, "a.rpc"); got != want {
			t.Errorf("%s gave %s, want %s", yaml, got, want)
		}
	}
}

func TestEveryField(t *testing.T) {
	client, err := open(t, `{backend: static, services: {pay: [{address: a:1, id: blue, secure: true,
  weight: 0.5, status: out_of_service, metadata: {app.version: 1.10}, ports: {grpc: 2}}]}}`, registry.Options{})
	must(t, err)
	want := registration.Instance{
		ID: "blue", Service: "pay", Host: "a", Port: 1, Secure: true, Weight: registration.WeightOf(0.5),
		Status: registration.StatusOutOfService, Metadata: map[string]string{"app.version": "1.10"}, Ports: map[string]int{"grpc": 2},
	}
	if got, err := client.List(t.Context(), "pay"); err != nil || len(got) != 1 || !got[0].Equal(want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestBadConfig(t *testing.T) {
	list := func(entry string) string {
		return "\n  backend: static\n  services:\n    pay:\n    - a:1\n    - " + entry
	}
	for yaml, want := range map[string]string{
		"static://":                       "no instances are given",
		"static://a:1":                    "has no service",
		"static://pay=a":                  "host:port",
		"static://pay=https://a:1":        "goes after a ?",
		"static://pay*=a:1":               "pay*",
		list("b:0"):                       "rollcall.yaml:6",
		list("a:1"):                       "a:1 is listed twice",
		list("ftp://b:1"):                 "host:port",
		list("http://me:hunter2@b"):       "no credentials",
		list("{address: b:1, wieght: 2}"): `nearest valid key is "weight"`,
	} {
		_, err := open(t, yaml, registry.Options{})
		if !errors.Is(err, registry.ErrConfig) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v, want %s", yaml, err, want)
		}
	}
	if _, err := open(t, "static://?path="+filepath.Join(t.TempDir(), "none"), registry.Options{}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestBadEditKeepsTheLastList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, logPath := filepath.Join(t.TempDir(), "services.yaml"), filepath.Join(t.TempDir(), "log")
		logFile, err := os.Create(logPath)
		must(t, err)
		defer logFile.Close()
		write(t, path, "services: {pay: [a:1]}")
		client, err := open(t, "static://pay=fixed:1?path="+path, registry.Options{Logger: slog.New(slog.NewTextHandler(logFile, nil))})
		must(t, err)
		expect := func(want string, warnings int) {
			t.Helper()
			time.Sleep(10 * time.Second)
			logged, _ := os.ReadFile(logPath)
			if got := uris(t, client, "pay"); got != want || strings.Count(string(logged), "WARN") != warnings {
				t.Errorf("got %q, want %q and %d warnings in:\n%s", got, want, warnings, logged)
			}
		}
		for i, content := range []string{"", "services: {pay: [b:1", "services: {pay: [b:1, c]}", "services:", "pay: [b:1]"} {
			write(t, path, content)
			expect("http://a:1", i+1)
		}
		must(t, os.Remove(path))
		expect("http://a:1", 6)
		write(t, path, "services: {pay: []}")
		expect("", 6)
		write(t, path, "services: {}")
		expect("http://fixed:1", 6)
	})
}

func Example() {
	ctx := context.Background()
	cfg := registry.Config{URL: "static://inventory=10.0.0.1:8080,10.0.0.2:8080,orders=10.0.0.3:8080"}
	client, err := registry.Open(ctx, cfg, registry.Options{}, static.Backend)
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close(ctx)

	instances, _ := client.Instances(ctx, "inventory")
	for _, instance := range instances {
		fmt.Println(instance.URI())
	}
	// Output:
	// http://10.0.0.1:8080
	// http://10.0.0.2:8080
}
