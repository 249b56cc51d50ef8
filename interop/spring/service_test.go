//go:build spring

package spring_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/consul"
	"github.com/rollcall/rollcall/adapters/nacos"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
)

// goSpec describes one Go instance.
type goSpec struct {
	service   string // empty for a process that only calls
	name      string // starts its answers
	listen    string
	weight    float64
	metadata  map[string]string
	configure func(*rollcall.Config)
}

// service is an fx app, put together as a user would.
type service struct {
	app   *fx.App
	node  *rollcall.Node
	log   *logBuffer
	calls atomic.Int64 // that it has served
	stop  func() error // drains as on SIGTERM
}

func (f fleet) newGo(t *testing.T, spec goSpec, options ...fx.Option) *service {
	t.Helper()
	if spec.listen == "" {
		spec.listen = testserver.FreeAddr(t)
	}
	s := &service{log: &logBuffer{}}
	s.app = fx.New(
		rollcall.Module(consul.Backend, nacos.Backend),
		rollcall.HTTPServer(),
		rollcall.Configure(func(cfg *rollcall.Config) {
			cfg.Registry.URL, cfg.Listen = f.registry.URL(), spec.listen
			cfg.Self.Service, cfg.Self.Metadata = spec.service, spec.metadata
			cfg.Auto.FailFast = new(false) // On a busy machine, the first try can time out.
			if spec.weight != 0 {
				cfg.Self.Weight = registration.WeightOf(spec.weight)
			}
			if spec.configure != nil {
				spec.configure(cfg)
			}
		}),
		fx.Provide(func() http.Handler { return s.work(spec.name) }),
		fx.Supply(slog.New(slog.NewTextHandler(s.log, nil))),
		fx.Populate(&s.node),
		fx.NopLogger,
		fx.Options(options...),
	)
	must(t, s.app.Err())
	s.stop = sync.OnceValue(func() error { return s.stopWithin(s.app.StopTimeout()) })
	t.Cleanup(func() {
		_ = s.stopWithin(3 * time.Second) // Nobody calls any more, so this cuts the drain short.
		if t.Failed() {
			t.Logf("log of %s %s:\n%s", spec.service, spec.name, s.log)
		}
	})
	return s
}

func (f fleet) startGo(t *testing.T, spec goSpec, options ...fx.Option) *service {
	t.Helper()
	s := f.newGo(t, spec, options...)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	must(t, s.app.Start(ctx))
	if spec.service != "" {
		// Start may return first. A write that timed out can be listed, and vanish until it is made again.
		s.awaitLog(t, "msg=registered")
	}
	return s
}

func (s *service) awaitLog(t *testing.T, text string) {
	t.Helper()
	eventually(t, func() error { return unless(strings.Contains(s.log.String(), text), "the log does not say %s", text) })
}

func (s *service) stopWithin(timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return s.app.Stop(ctx)
}

// work answers as the Spring app's /work does.
func (s *service) work(name string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/work", func(w http.ResponseWriter, r *http.Request) {
		s.calls.Add(1)
		body, _ := io.ReadAll(r.Body) // The caller checks the echo.
		fmt.Fprintf(w, "%s:%s", name, body)
	})
	return mux
}

// holdCall opens a call to the service's address, whose body does not come before release.
func (s *service) holdCall(t *testing.T, address string) (release func()) {
	t.Helper()
	served := s.calls.Load()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	must(t, err)
	release = func() { conn.Close() }
	t.Cleanup(release)
	_, err = io.WriteString(conn, "POST /work HTTP/1.1\r\nHost: held\r\nContent-Length: 1\r\n\r\n")
	must(t, err)
	eventually(t, func() error { return unless(s.calls.Load() > served, "the call has not arrived") })
	return release
}

// route returns the way from this process to a service.
func (s *service) route(to string) route {
	return route{"rollcall", "http://" + to + "/work", s.node.Client().Client}
}

// awaitUp waits until this process sees exactly count instances that take calls.
func (s *service) awaitUp(t *testing.T, name string, count int) (up []registration.Instance) {
	t.Helper()
	eventually(t, func() error {
		listed, err := s.node.Discovery().Instances(t.Context(), name)
		if err != nil {
			return err
		}
		up = nil
		for _, instance := range listed {
			if instance.Status == registration.StatusUp {
				up = append(up, instance)
			}
		}
		return unless(len(up) == count, "Go lists %v for %s, want %d that are up", listed, name, count)
	})
	return up
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
