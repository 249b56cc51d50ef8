package routing_test

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// failer is what testing.T and rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func same[T comparable](t failer, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}

func mentions(t failer, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("error %v does not mention %q", err, part)
		}
	}
}

type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBook) count(part string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), part)
}

// process is a router made from the text of a config file.
type process struct {
	*routing.Router
	log *logBook
}

func load(text string) (process, error) {
	file := struct {
		Service  string                           `yaml:"service"`
		Metadata map[string]string                `yaml:"metadata"`
		Routing  routing.Config                   `yaml:"routing"`
		Services map[string]routing.ServiceConfig `yaml:"services"`
	}{Service: "orders"}
	if err := config.DecodeYAML("rollcall.yaml", []byte(text), &file); err != nil {
		return process{}, err
	}
	log := &logBook{}
	router, err := routing.New(file.Routing, file.Services, routing.Options{
		Self:   registration.Instance{Service: file.Service, Metadata: file.Metadata},
		Logger: slog.New(slog.NewTextHandler(log, nil)),
	})
	return process{router, log}, err
}

func start(t testing.TB, text string) process {
	t.Helper()
	p, err := load(text)
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

// fleet reads instances of svc such as "A version=1.0 zone=a".
func fleet(lines ...string) []*registration.Instance {
	var up []*registration.Instance
	for i, line := range lines {
		words := strings.Fields(line)
		instance := &registration.Instance{ID: words[0], Service: "svc", Host: "127.0.0.1", Port: 8000 + i, Metadata: map[string]string{}}
		for _, pair := range words[1:] {
			key, value, _ := strings.Cut(pair, "=")
			instance.Metadata[key] = value
		}
		up = append(up, instance)
	}
	return up
}

func header(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Add(pairs[i], pairs[i+1])
	}
	return h
}

func lowered(h http.Header) map[string][]string {
	md := map[string][]string{}
	for key, values := range h {
		md[strings.ToLower(key)] = values
	}
	return md
}

func call(pairs ...string) routing.Call {
	return routing.Call{Service: "svc", Header: routing.HTTPHeader(header(pairs...))}
}

func grpcCall(pairs ...string) routing.Call {
	return routing.Call{Service: "svc", Header: routing.GRPCHeader(lowered(header(pairs...)))}
}

func (p process) resolve(ctx context.Context, c routing.Call, up []*registration.Instance) ([]routing.Tier, error) {
	route, err := p.Route(ctx, c)
	if err != nil {
		return nil, err
	}
	return route.Resolve(up)
}

// reach returns the IDs in each tier, as in "A B > C", or the error's text.
func (p process) reach(ctx context.Context, c routing.Call, up []*registration.Instance) string {
	tiers, err := p.resolve(ctx, c, up)
	if err != nil {
		return err.Error()
	}
	var texts []string
	for _, tier := range tiers {
		var ids []string
		for _, i := range tier.Members {
			ids = append(ids, up[i].ID)
		}
		texts = append(texts, strings.Join(ids, " "))
	}
	return strings.Join(texts, " > ")
}

// sent returns the headers that go out with a call that has h.
func (p process) sent(ctx context.Context, t failer, h http.Header) http.Header {
	t.Helper()
	c := routing.Call{Service: "svc", Header: routing.HTTPHeader(h)}
	route, err := p.Route(ctx, c)
	must(t, err)
	if changed, ok := p.Outgoing(ctx, c, route); ok {
		return changed
	}
	return h
}

func (p process) serving(pairs ...string) context.Context {
	return p.Inbound(context.Background(), routing.HTTPHeader(header(pairs...)))
}

var (
	plain = context.Background()
	sel   = routing.MustParseSelector
)

const (
	lanesOn   = "routing: {lanes: {enabled: true}}\n"
	nepxionOn = "routing: {nepxion: {enabled: true}}\n"
)
