package health_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
)

func outcome(err error) string {
	switch {
	case err == nil:
		return "pass"
	case health.IsDefinite(err):
		return "definite"
	}
	return "counted"
}

func monitor(yaml string, kinds ...health.Kind) (*health.Monitor, error) {
	var cfg struct {
		Health health.Config `yaml:"health"`
	}
	if err := config.DecodeYAML("test.yaml", []byte("health: "+yaml), &cfg); err != nil {
		return nil, err
	}
	return health.NewMonitor(cfg.Health, kinds...)
}

func TestRefusedIsDefinite(t *testing.T) {
	addr := testserver.FreeAddr(t)
	for _, checker := range []health.Checker{health.TCP{Addr: addr}, health.HTTP{URL: "http://" + addr}} {
		if err := checker.Check(t.Context()); outcome(err) != "definite" {
			t.Errorf("%T gave %v", checker, err)
		}
	}
}

func TestHTTPStatuses(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Location", "/200")
		w.WriteHeader(status)
	}))
	defer server.Close()
	for status, want := range map[int]string{200: "pass", 204: "pass", 302: "counted", 429: "counted", 503: "counted", 404: "definite", 500: "definite"} {
		err := health.HTTP{URL: fmt.Sprint(server.URL, "/", status, "?token=hunter2")}.Check(t.Context())
		if outcome(err) != want || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%d gave %v, want %s", status, err, want)
		}
	}
}

func TestSilenceIsCounted(t *testing.T) {
	proxy := testserver.NewProxy(t, testserver.FreeAddr(t))
	proxy.Blackhole()
	for _, scheme := range []string{"http://", "https://"} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		err := health.HTTP{URL: scheme + proxy.Addr}.Check(ctx)
		if cancel(); outcome(err) != "counted" {
			t.Errorf("%s gave %v", scheme, err)
		}
	}
}

func TestConfigChecksASecureInstance(t *testing.T) {
	cert := testserver.NewCA(t).Issue("inventory")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+password+r.Host+r.RequestURI != "me0123shop/up?deep=1" {
			w.WriteHeader(http.StatusTeapot)
		}
	}))
	server.TLS, server.Config.ErrorLog = cert.Config(), log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	_, port, _ := strings.Cut(server.Listener.Addr().String(), ":")
	request := "type: http, path: '/up?deep=1', host: shop, username: me, password: 0123, port: " + port
	trust := fmt.Sprintf(", tls: {ca_file: %q, cert_file: %q, key_file: %q, server_name: inventory}", cert.CAFile, cert.CertFile, cert.KeyFile)

	for yaml, want := range map[string]string{
		request + trust:                       "<nil>",
		request:                               "certificate",
		"type: tcp, port: " + port:            "<nil>",
		"type: tcp":                           "refused",
		"type: tcp, exempt: [blue]":           "<nil>",
		"type: tcp, exempt: [127.0.0.1]":      "<nil>",
		"type: tcp, exempt: ['127.0.0.1:99']": "refused",
	} {
		m, err := monitor("{timeout: 1m, " + yaml + "}")
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		instance := registration.Instance{ID: "blue", Host: "127.0.0.1", Port: testserver.FreePort(t), Secure: true}
		m.Follow(ctx, instance, func(err error) {
			if stop(); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s gave %v, want %s", yaml, err, want)
			}
		})
		stop()
	}
}

func TestBadConfig(t *testing.T) {
	for yaml, want := range map[string]string{
		"htpp":                          `the nearest is "http"`,
		"grpc":                          "pass grpccheck.Kind",
		"{type: mysql, username: a}":    "pass mysqlcheck.Kind",
		"mysql":                         "username",
		"{path: /up}":                   "test.yaml:1: health: path: it needs type http",
		"{interval: 1s}":                "type: it is missing",
		"{type: tcp, writable: true}":   "writable: it needs type mysql",
		"{type: http, path: '@a.test'}": "must start with /",
		"{type: tcp, port: 70000}":      "port",
		"{type: tcp, failures: -1}":     "failures",
		"{type: tcp, interval: 9s, max_interval: 1s}": "max_interval",
	} {
		if _, err := monitor(yaml); !errors.Is(err, health.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", yaml, err, want)
		}
	}
}

type closing struct {
	health.Func
	closed *bool
}

func (c closing) Close() error { *c.closed = true; return nil }

func TestOwnKindGetsItsNamedPortAndIsClosed(t *testing.T) {
	var closed bool
	var got error
	m, err := monitor("amqp", health.Kind{Type: "amqp", New: func(_ health.Config, addr string) health.Checker {
		return closing{func(context.Context) error { return errors.New(addr) }, &closed}
	}})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	m.Follow(ctx, registration.Instance{Host: "::1", Port: 1, Ports: map[string]int{"amqp": 2}}, func(err error) { got = err; stop() })
	if fmt.Sprint(got) != "[::1]:2" || !closed {
		t.Errorf("checked %v, closed: %t", got, closed)
	}
}

func ExampleFollow() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	tries := 0
	warm := health.Func(func(context.Context) error {
		if tries++; tries < 3 {
			return errors.New("the cache is cold")
		}
		return nil
	})
	health.Follow(ctx, warm, health.Options{Interval: time.Millisecond}, func(err error) {
		fmt.Println("failure:", err)
		if err == nil {
			stop()
		}
	})
	// Output:
	// failure: the cache is cold
	// failure: <nil>
}

func ExampleProbes() {
	handler := health.Probes{Ready: func() bool { return false }}.Wrap(http.NotFoundHandler())
	for _, path := range []string{"/readyz", "/livez", "/actuator/health", "/actuator/health/readiness", "/actuator/health/liveness", "/items"} {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Print(path, " ", response.Code, " ", response.Body)
	}
	// Output:
	// /readyz 503 {"status":"OUT_OF_SERVICE"}
	// /livez 200 {"status":"UP"}
	// /actuator/health 503 {"status":"DOWN","groups":["liveness","readiness"]}
	// /actuator/health/readiness 503 {"status":"OUT_OF_SERVICE"}
	// /actuator/health/liveness 200 {"status":"UP"}
	// /items 404 404 page not found
}
