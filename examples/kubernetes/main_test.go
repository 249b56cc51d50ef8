package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/etcd"
	"github.com/rollcall/rollcall/internal/drill/program"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func TestManifestFitsTheService(t *testing.T) {
	p := newPod(t, "unused")
	cfg, err := rollcall.LoadConfigFile(os.Getenv("ROLLCALL_CONFIG"))
	must(t, err)
	if self := cfg.Self.Instance(); cfg.Self.Advertise.Host != "127.0.0.1" || self.Metadata["version"] != "1.10" || cfg.Listen != fmt.Sprint(":", p.Ports[0].Port) {
		t.Errorf("the pod is %+v, on %s", cfg.Self, cfg.Listen)
	}

	t.Setenv("ROLLCALL_REGISTRY_SERVERS", testserver.FreeAddr(t))
	var node *rollcall.Node
	app := fx.New(service, drain, fx.Populate(&cfg, &node), fx.NopLogger)
	must(t, app.Err())
	must(t, node.Close(t.Context()))
	grace, stop, needed := time.Duration(p.graceSeconds)*time.Second, app.StopTimeout(), cfg.Auto.Drain.StopTimeout()
	if cfg.Auto.Drain.Min == 0 || stop < needed || grace <= stop {
		t.Errorf("the drain needs %s, fx gives it %s, and the pod is killed after %s", needed, stop, grace)
	}
}

func TestPodFollowsItsFilesAndRestartsInAnOutage(t *testing.T) {
	server := testserver.Etcd(t, testserver.Options{Auth: true})
	p, addr := newPod(t, server.Password), testserver.FreeAddr(t)
	t.Setenv("ROLLCALL_REGISTRY_SERVERS", server.Addr)
	t.Setenv("ROLLCALL_REGISTRY_USERNAME", server.Username)
	t.Setenv("ROLLCALL_LISTEN", addr)
	fleet, err := registry.Open(t.Context(), registry.Config{URL: server.URL()}, registry.Options{}, etcd.Backend)
	must(t, err)
	for _, version := range []string{"1.0", "2.0"} {
		peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, version) }))
		defer peer.Close()
		must(t, fleet.Register(t.Context(), registration.Instance{
			Service: "inventory", Host: "127.0.0.1", Port: peer.Listener.Addr().(*net.TCPAddr).Port, Metadata: map[string]string{"version": version},
		}))
	}
	answers := func(path, want string) {
		t.Helper()
		eventually(t, path+" answering "+want, func() bool {
			got, err := program.Call(t.Context(), http.DefaultClient, http.MethodGet, "http://"+addr+path)
			return err == nil && strings.Contains(got, want)
		})
	}

	command := program.Build(t, "../../cmd/"+p.init.Command[0]).Path
	must(t, exec.CommandContext(t.Context(), command, p.init.Command[1:]...).Run())
	app := fxtest.New(t, service, fx.NopLogger).RequireStart()
	for _, probe := range []probe{p.Startup, p.Readiness, p.Liveness} {
		answers(probe.HTTPGet.Path, `"UP"`)
	}
	eventually(t, "the pod's record", func() bool {
		listed, _ := fleet.List(t.Context(), "orders")
		return len(listed) == 1 && listed[0].Addr() == addr
	})
	answers("/items", "1.0")
	p.files["rules.yaml"] = strings.Replace(p.files["rules.yaml"], "1.0", "2.0", 1)
	p.project("config", p.files)
	answers("/items", "2.0")
	eventually(t, "a saved list", func() bool {
		saved, _ := filepath.Glob(filepath.Join(p.volumes["cache"], "*", "*.json"))
		return len(saved) > 0
	})
	app.RequireStop()

	server.Stop()
	if exec.CommandContext(t.Context(), command, p.init.Command[1:]...).Run() == nil {
		t.Error("a new pod would start during the outage")
	}
	defer fxtest.New(t, service, fx.NopLogger).RequireStart().RequireStop()
	answers(p.Readiness.HTTPGet.Path, `"UP"`)
	answers("/items", "2.0")
	ended, end := context.WithCancel(t.Context())
	end()
	_ = fleet.Close(ended) // Its server is gone.
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}
