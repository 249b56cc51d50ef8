package main

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters"
	"github.com/rollcall/rollcall/admin"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/doctor"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func TestUsage(t *testing.T) {
	t.Parallel()
	u := user{TB: t}
	u.run(0, "--version").says("rollcall version")
	u.run(0, "--help").says("Exit codes")
	u.run(0, "completion", "bash").says("__complete")
	u.run(exitUsage, "completion", "nope").says("zsh")
	u.run(exitUsage, "completion")
	u.run(0, "help", "ls").says("--fail-empty")
	u.run(0, "help").says("Exit codes")
	u.run(exitUsage, "help", "docter").says("doctor")
	u.run(exitUsage, "ls").says("ROLLCALL_REGISTRY", "local://")
	u.run(exitUsage, "docter").says("doctor")
	u.run(exitUsage, "ls", "--config", filepath.Join(t.TempDir(), "absent.yaml")).says("absent.yaml")
	for _, args := range [][]string{
		{"ls", "a", "b"}, {"ls", "--nope"}, {"ls", "-l", "a in ("}, {"ls", "--timeout=0"}, {"ls", "nacos://u:hunter2@h"}, {"nacos://u:hunter2@h"},
		{"watch", "a b"}, {"status", "a", "b", "sideways"}, {"call", "a", "-H", "Authorization hunter2"}, {"call", "ftp://a"},
		{"explain", "a", "--fallback=b"}, {"inspect"}, {"register", "a", "nope"}, {"register", "", ":1"},
		{"register", "a", ":1", "--health=smoke"}, {"register", "a", ":1", "--health={type: tcp, pasword: hunter2}"},
	} {
		at(t, "memory://").run(exitUsage, args...).omits("hunter2")
	}
}

func TestStrangersTextStaysText(t *testing.T) {
	t.Parallel()
	const hostile = "\x1b]0;x\a\u009b2J\u202e\r\nforged\x7f<b>\U000e0041"
	url := localURL(t)
	one, _ := peer(t, "one", hostile)
	one.Metadata["user.password"] = "hunter2"
	owner(t, url, one)
	u := at(t, url)
	watch := u.start("watch")
	watch.awaits("listed")
	asJSON := u.run(0, "ls", "inventory", "--json")
	for _, r := range []result{
		asJSON, {t, watch.String(), ""}, u.run(0, "ls"), u.run(0, "ls", "inventory"), u.run(0, "status", "inventory", "one", "--json"),
		u.run(exitNotFound, "explain", "inventory", "-l", "version=2"), u.run(exitNotFound, "call", "inventory", "-l", "version=2"),
	} {
		r.says("forged").omits("\x1b", "\a", "\u009b", "\u202e", "\r", "\nforged", "\x7f", "\U000e0041", "hunter2")
	}
	if got := decoded[[]registration.Instance](asJSON)[0].Metadata["version"]; got != hostile {
		t.Errorf("JSON decodes to %q", got)
	}
	u.run(0, "ls", "inventory", "--show-secrets").says("hunter2")
}

func TestCallAndExplainFollowTheConfig(t *testing.T) {
	t.Parallel()
	url := localURL(t)
	one, _ := peer(t, "one", "1")
	two, _ := peer(t, "two", "2")
	owner(t, url, one, two)
	u := configured(t, `
registry: %q
services:
  stock:
    name: inventory
    base_path: /api
    strategy: of_its_own
    routing:
      rules:
        - {name: testers, match: {header: X-User=ann}, selector: version=2}
        - {name: canary, split: [{percent: 90, selector: version=1}, {percent: 10, selector: version=2}]}`, url)
	u.run(0, "ls", "stock", "-l", "version=2").says("two").omits("one ")
	u.run(0, "explain", "stock", "-H", "X-User: ann").says("testers", "one: has version 1", "100.0% two", `"of_its_own" is not built in`)
	u.run(0, "explain", "stock").says("90.0% one", "10.0% two")
	u.run(0, "explain", "stock", "-l", "version=3", "--fallback", "version=1").says("100.0% one")
	u.run(0, "call", "http://stock/x", "-H", "X-User: ann", "-d", "@-", "-i").says("200 OK", "two got POST /api/x ann piped").omits("hunter2")
	u.run(0, "call", "inventory", "--instance", one.Addr(), "-X", "delete", "--json").says(`"status":200`, "one got DELETE", `"instance":"one"`)
	u.run(exitNotFound, "call", "inventory", "--instance", "three")
	u.run(exitFailed, "call", "inventory/missing").says("404")
	for _, command := range []string{"call", "explain"} {
		u.run(exitNotFound, command, "invetnory").says(`did you mean "inventory"?`)
	}
	u.run(exitNotFound, "ls", "invetnory", "--fail-empty")
	u.run(0, "__complete", "status", "stock", "").says("one two")
	configured(t, "services: {db: {address: %q}}", one.Addr()).run(0, "call", "db/x").says("one got GET /x")
}

func TestExplainInARunningService(t *testing.T) {
	t.Parallel()
	url := localURL(t)
	one, _ := peer(t, "one", "1")
	two, dead := peer(t, "two", "1")
	dead.Close()
	owner(t, url, one, two)
	node, err := rollcall.New(t.Context(), rollcall.Config{Registry: registry.Config{URL: url}}, rollcall.Options{Backends: adapters.All(), Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	defer node.Close(t.Context())
	mux := http.NewServeMux()
	mux.Handle("/ops/", admin.New(node, admin.Options{}))
	server := httptest.NewServer(mux)
	defer server.Close()
	eventually(t, "an ejection", func() bool {
		res, err := node.Client().Get("http://inventory/")
		must(t, err)
		must(t, res.Body.Close())
		return node.Balancer().Inspect()[0].Instances[1].State != loadbalancer.Healthy
	})

	u := user{t, []string{"--timeout=30s"}}
	u.run(0, "explain", "inventory", "--admin", server.URL+"/ops/").says("- two: is", "100.0% one")
	u.run(0, "inspect", "--admin", server.Listener.Addr().String()+"/ops").says("the list is fresh", "100.0%", "refused")
	u.run(exitNotFound, "explain", "invetnory", "--admin", server.URL+"/ops").says("it calls inventory")
	u.run(exitUnreachable, "inspect", "--admin", server.URL).says("is not Rollcall's admin handler")
	u.run(exitUnreachable, "inspect", "--admin", "http://u:hunter2@"+testserver.FreeAddr(t)).omits("hunter2")
}

func TestDoctorOnTheConfig(t *testing.T) {
	t.Parallel()
	url := localURL(t)
	configured(t, "registry: %q\nservcie: orders", url).run(exitFailed, "doctor").says("fail config", `"service"`)
	rules := configured(t, "{registry: %q, routing: {rules_file: absent.yaml}}", url)
	rules.run(exitFailed, "doctor").says("absent.yaml", "ok registry")
	rules.run(0, "ls")
	r := configured(t, "{registry: %q, service: orders, listen: %q, advertise: {host: 127.0.0.2}, services: {billing: {retries: 1}}}", url, testserver.FreeAddr(t)).
		run(exitFailed, "doctor", "--json").says("advertise.host is set, but it listens only on 127.0.0.1", `billing\" has no instances`)
	for _, finding := range decoded[[]doctor.Finding](r) {
		if (finding.Fix == "") != (finding.Level == doctor.OK) {
			t.Errorf("%+v", finding)
		}
	}
}

// Not parallel: until it execs, a child holds a copy of every socket, and so keeps other tests' ports busy.
func TestRegisterInAServicesFolder(t *testing.T) {
	var failing atomic.Bool
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if failing.Load() || r.URL.Path != "/healthz" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer target.Close()
	url, folder := localURL(t), t.TempDir()
	must(t, os.WriteFile(filepath.Join(folder, "rollcall.yaml"), []byte("{service: orders, weight: 9, metadata: {lane: gray}, advertise: {port: 80}}"), 0o600))
	u := at(t, url)
	watch := u.start("watch", "billing", "orders", "--json")

	self, err := os.Executable()
	must(t, err)
	port := target.URL[strings.LastIndex(target.URL, ":"):]
	process := exec.CommandContext(t.Context(), self, "register", "billing", port, "-m", "version=1.10", "--health-path=/healthz", "--health={interval: 20ms}")
	process.Dir, process.Env = folder, append(os.Environ(), asCommand+"=1", "ROLLCALL_REGISTRY="+url, "ROLLCALL_INSTANCE_ID=orders-1")
	process.Stderr = t.Output()
	must(t, process.Start())
	seen := func(event string, times int) {
		eventually(t, event, func() bool { return strings.Count(watch.String(), `"event":"`+event) == times })
	}
	watch.awaits(fmt.Sprintf(`"id":"billing-127.0.0.1-%s"`, port[1:]))
	u.run(0, "ls", "billing").says("UP 1 version=1.10").omits("lane")
	added := strings.Count(watch.String(), `"event":"added`)
	failing.Store(true)
	seen("removed", 1)
	failing.Store(false)
	seen("added", added+1)
	if process.Process.Signal(syscall.SIGTERM) != nil {
		t.Skip("this system has no signals")
	}
	must(t, process.Wait())
	seen("removed", 2)
	result{t, watch.String(), ""}.omits(`"service":"orders"`)
}

func TestWatchThroughAnOutage(t *testing.T) {
	t.Parallel()
	server := testserver.Consul(t, testserver.Options{})
	one, _ := peer(t, "one", "1")
	owner(t, server.URL(), one)
	proxy := testserver.NewProxy(t, server.Addr)
	watch := at(t, server.URLVia(proxy.Addr)).start("watch")
	watch.awaits("listed inventory one")
	proxy.Cut()
	watch.awaits("stale inventory callers keep the last list")
	proxy.Restore()
	watch.awaits("recovered inventory")
	result{t, watch.String(), ""}.omits("removed")
}

func TestManyServicesAndInstances(t *testing.T) {
	t.Parallel()
	url := localURL(t)
	client := owner(t, url)
	for i := range 60 {
		must(t, client.Register(t.Context(), registration.Instance{
			Service: fmt.Sprint("service-", i/59), Host: "127.0.0.1", Port: 1 + i, Metadata: map[string]string{"version": fmt.Sprint(i % 2)},
		}))
	}
	u := at(t, url)
	u.run(0, "status", "service-0", "127.0.0.1:2", "out")
	u.run(0, "ls").says("service-0 58 0 1 0 (30), 1 (29) service-1 1 0 0 1 (1)")
	u.run(0, "explain", "service-0", "-l", "version=0").says("18 more (--all): has version 1 (18)", "33.3% 10 more")
	u.run(0, "explain", "service-0", "-l", "version=0", "--all").omits("more")
}

func TestUI(t *testing.T) {
	t.Parallel()
	at(t, localURL(t)).start("ui").awaits("http://127.0.0.1:")
}
