package admin_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"
	"go.uber.org/goleak"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/admin"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs the service orders under fx, with the handler mounted under /actuator/.
func start(t *testing.T, options admin.Options) (node *rollcall.Node, handler http.Handler) {
	t.Helper()
	app := fxtest.New(t, fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)),
		rollcall.Module(memory.Backend), rollcall.HTTPServer(), admin.Module(options),
		rollcall.Configure(func(cfg *rollcall.Config) {
			*cfg = rollcall.Config{
				Registry: registry.Config{URL: "memory://"}, Listen: "127.0.0.1:0",
				Self: registration.Config{Service: "orders", InstanceID: "one", Metadata: map[string]string{
					"version": "1", "user.password": "hunter2", "db": "postgres://app:hunter2@db/orders",
				}},
				Services: map[string]rollcall.ServiceConfig{"alias": {ServiceConfig: loadbalancer.ServiceConfig{Name: "orders"}}},
			}
		}),
		fx.Provide(func(ops *admin.Handler) http.Handler {
			mux := http.NewServeMux()
			mux.Handle("/actuator/", ops)
			return mux
		}),
		fx.Populate(&node, &handler))
	t.Cleanup(app.RequireStart().RequireStop)
	return node, handler
}

// expect sends a POST if there is a body. Headers are pairs of name and value.
func expect(t *testing.T, handler http.Handler, path, body string, status int, text string, headers ...string) string {
	t.Helper()
	req := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1:8081/actuator/"+path, strings.NewReader(body))
	if body != "" {
		req.Method = http.MethodPost
		req.Header.Set("Content-Type", "application/json")
	}
	for i := 0; i < len(headers); i += 2 {
		if req.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			req.Host = headers[i+1]
		}
	}
	res := httptest.NewRecorder()
	handler.ServeHTTP(res, req)
	if got := res.Body.String(); res.Code != status || !strings.Contains(got, text) || strings.Contains(got, "hunter2") {
		t.Errorf("%s %.80s %q: got %d %q, want %d %q", path, body, headers, res.Code, got, status, text)
	}
	return res.Body.String()
}

func TestServiceRegistry(t *testing.T) {
	node, handler := start(t, admin.Options{AllowWrites: true})
	for _, status := range []string{"DOWN", "OUT_OF_SERVICE", "UP"} {
		posted := expect(t, handler, "serviceregistry", `{"status":"`+status+`"}`, 200, "", "Content-Type", "application/vnd.spring-boot.actuator.v3+json")
		listed, err := node.Registries().Members()[0].List(t.Context(), "orders")
		must(t, err)
		if got := expect(t, handler, "serviceregistry", "", 200, ""); got != status || posted != "" || listed[0].Status.String() != status {
			t.Errorf("after %s: POST gave %q, GET %q, the registry %v", status, posted, got, listed)
		}
	}
	expect(t, handler, "serviceregistry", `{}`, 400, "no status")
	expect(t, handler, "serviceregistry", `{"status":"SIDEWAYS"}`, 400, "OUT_OF_SERVICE")
	expect(t, handler, "serviceregistry", strings.Repeat(" ", 1<<20), 413, "128 KiB")
	expect(t, handler, "explain", "", 405, "POST")
	expect(t, handler, "", "", 404, "serviceregistry")

	expect(t, admin.New(node, admin.Options{}), "serviceregistry", `{"status":"DOWN"}`, 403, "read-only")
	expect(t, handler, "serviceregistry", "", 200, "UP")
	must(t, node.Leave(t.Context()))
	expect(t, handler, "serviceregistry", "", 200, "DOWN")
}

func TestWebPagesAreRefused(t *testing.T) {
	_, handler := start(t, admin.Options{AllowWrites: true, Hosts: []string{"Orders.example.com"}})
	for _, headers := range [][]string{
		{"Origin", "https://page.example"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:8081"},
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
		{"Host", "rebound.example:8081"}, {"Host", "127.0.0.1.example"}, {"Host", "orders.svc.example"},
	} {
		expect(t, handler, "serviceregistry", `{"status":"DOWN"}`, 403, "refused", headers...)
		expect(t, handler, "balancer", "", 403, "refused", headers...)
	}
	expect(t, handler, "serviceregistry", `{"status":"DOWN"}`, 415, "JSON", "Content-Type", "text/plain")
	for _, host := range []string{"[::1]:1", "localhost:1", "orders", "orders.shop.svc.cluster.local.", "orders.example.com"} {
		expect(t, handler, "serviceregistry", "", 200, "UP", "Host", host, "Sec-Fetch-Site", "none")
	}
}

func TestViewAndExplain(t *testing.T) {
	node, handler := start(t, admin.Options{})
	for i := range 100 {
		expect(t, handler, "explain", fmt.Sprintf(`{"url":"name-%d"}`, i), 404, "no recent call")
		expect(t, handler, fmt.Sprint("balancer?service=name-", i), "", 404, "no recent call")
	}
	if got := expect(t, handler, "balancer", "", 200, ""); got != "[]\n" {
		t.Fatalf("strangers' questions started watches: %s", got)
	}

	// Over a real connection, and through the balancer that it shows.
	res, err := node.Client().Get("http://orders/actuator/balancer")
	must(t, err)
	body, err := io.ReadAll(res.Body)
	must(t, err)
	must(t, res.Body.Close())
	var views []loadbalancer.ServiceView
	must(t, json.Unmarshal(body, &views))
	if views[0].Instances[0].InFlight != 1 {
		t.Errorf("the call does not see itself in flight: %s", body)
	}
	expect(t, handler, "balancer?service=orders", "", 200, `"share":1`)
	expect(t, handler, "explain", `{"url":"orders/x"}`, 200, `"share":1`)
	expect(t, handler, "explain", `{"url":"alias"}`, 200, `"share":1`)
	expect(t, handler, "explain", `{"url":"orders","selectors":["version=2"]}`, 200, "has version 1")
	expect(t, handler, "explain", `{"url":"orders","selectors":["user.password=x"]}`, 403, "may not name")
	expect(t, handler, "explain", `{"url":"orders","selectors":["\"user.p\\x61ssword\"=x"]}`, 403, "may not name")
	expect(t, handler, "explain", `{"url":"orders","selectors":["a in ("]}`, 400, "selector")
	expect(t, handler, "explain", `{"url":"ftp://u:hunter2@orders"}`, 400, "URL")

	expect(t, handler, "explain", `{"url":"orders","protocol":"grpc"}`, 404, `over "grpc"`)
	_, err = node.Balancer().Bind(loadbalancer.Protocol{Name: "grpc"}).Explain(t.Context(), loadbalancer.Call{Call: routing.Call{Service: "orders"}})
	must(t, err)
	expect(t, handler, "explain", `{"url":"orders","protocol":"grpc"}`, 200, `"share":1`)
}

func TestSelectorsCannotGuessAMaskedValue(t *testing.T) {
	_, handler := start(t, admin.Options{})
	expect(t, handler, "explain", `{"url":"uncalled","selectors":["token=a*"]}`, 403, "may not name")
	// This question is also the one that starts the watch.
	right := expect(t, handler, "explain", `{"url":"alias","selectors":["db=postgres://app:h*"]}`, 403, "may not name")
	for _, selectors := range []string{`"db=postgres://app:x*"`, `"version=1,db!=*:h*"`, `"version=2","db in (*:h*, *:i*)"`} {
		if got := expect(t, handler, "explain", `{"url":"alias","selectors":[`+selectors+`]}`, 403, ""); got != right {
			t.Errorf("%s gets %q, and a right guess %q", selectors, got, right)
		}
	}
	expect(t, handler, "explain", `{"url":"alias","selectors":["version!=db,role!=token-issuer"]}`, 200, `"share":1`)
}
