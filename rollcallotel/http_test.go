package rollcallotel_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/propagation"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/rollcallotel"
)

func answer(http.ResponseWriter, *http.Request) {}

func TestEachAttemptIsASpanThatThePeerContinues(t *testing.T) {
	t.Parallel()
	s := newScene(t, rollcall.Config{})
	received := make(chan http.Header, 2)
	var calls atomic.Int32
	failOnce := func(w http.ResponseWriter, r *http.Request) {
		if received <- r.Header; calls.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}
	ports := map[string]int{}
	for _, id := range []string{"a", "b"} {
		ports[id] = s.serve("inventory", id, failOnce).Port
	}

	ctx, parent := s.traces.Tracer("").Start(t.Context(), "order")
	req, _ := http.NewRequestWithContext(routing.WithPreferredInstance(ctx, "a"), http.MethodGet, "http://inventory/items/42?token=secret", nil)
	req.Header = http.Header{"Accept": {"text/plain"}, "Traceparent": {"the gateway's caller's"}}
	res, err := s.node.Client().Do(req)
	must(t, err)
	res.Body.Close()

	spans := s.spans.Ended()
	if len(spans) != 2 || req.Header.Get("Traceparent") != "the gateway's caller's" {
		t.Fatalf("%d spans, and the request's header is now %v", len(spans), req.Header)
	}
	for _, span := range spans {
		header := <-received
		if fmt.Sprint(header["Traceparent"]) != "["+traceparentOf(span)+"]" || header.Get("Accept") == "" || !span.Parent().Equal(parent.SpanContext()) {
			t.Errorf("the peer got %v from the span %s", header, traceparentOf(span))
		}
		if strings.Contains(labels(span.Attributes()...), "secret") {
			t.Error("the query is in the span")
		}
	}
	s.describes(spans[0], "GET client Error", "error.type=503", "rollcall.attempt=1", fmt.Sprint("server.port=", ports["a"]), "url.full=http://inventory/items/42")
	s.describes(spans[1], "GET client Unset", "http.request.resend_count=1", "network.peer.address=127.0.0.1", "rollcall.instance.version=1.10")
	s.reports(
		"http.client.request.duration{error.type=503,http.request.method=GET,http.response.status_code=503,server.address=inventory} 1",
		"http.client.request.duration{http.request.method=GET,http.response.status_code=200,server.address=inventory} 1",
		"rollcall.call.duration{rollcall.protocol=http,server.address=inventory} 1",
		"rollcall.retries{rollcall.protocol=http,rollcall.raced=false,server.address=inventory} 1")
}

func TestAReadThatOvertakesAFrozenInstance(t *testing.T) {
	t.Parallel()
	s := newScene(t, rollcall.Config{Defaults: loadbalancer.Settings{FreezeTimeout: new(2 * time.Second)}})
	frozen, err := net.Listen("tcp", "127.0.0.1:0") // The kernel connects, and nobody answers.
	must(t, err)
	defer frozen.Close()
	s.list("inventory", "frozen", frozen.Addr())
	s.serve("inventory", "well", answer)
	must(t, s.call(routing.WithPreferredInstance(t.Context(), "frozen"), "GET", "http://inventory"))
	spans := s.spans.Ended()
	s.describes(spans[0], "client Unset", "rollcall.instance.id=well", "rollcall.raced=true")
	s.describes(spans[1], "client Unset", "rollcall.instance.id=frozen", "error.type=abandoned")
	s.reports("rollcall.retries{rollcall.protocol=http,rollcall.raced=true,server.address=inventory} 1",
		"rollcall.ejections{rollcall.protocol=http,rollcall.state=frozen,server.address=inventory} 1",
		"rollcall.call.duration{rollcall.protocol=http,server.address=inventory} 1")
}

func TestOwnPropagatorAndRoutingHeadersGoTogether(t *testing.T) {
	t.Parallel()
	s, cfg := &scene{TB: t}, rollcall.Config{}
	cfg.Routing.Lanes.Enabled = true
	s.start(cfg, &rollcallotel.Options{Propagator: propagation.Baggage{}})
	received := make(chan http.Header, 1)
	s.serve("inventory", "a", func(_ http.ResponseWriter, r *http.Request) { received <- r.Header })
	bag, _ := baggage.Parse("tenant=7")
	must(t, s.call(routing.WithLane(baggage.ContextWithBaggage(t.Context(), bag), "gray"), "GET", "http://inventory"))
	if header := <-received; header.Get("Baggage") != "tenant=7" || header.Get("X-Lane") != "gray" {
		t.Errorf("the peer got %v", header)
	}
}

// overdueAtEnd passes its deadline when its context ends.
type overdueAtEnd struct{ context.Context }

func (o overdueAtEnd) Deadline() (time.Time, bool) { return time.Unix(1, 0), o.Err() != nil }

func TestFailuresAreToldApart(t *testing.T) {
	t.Parallel()
	s := newScene(t, rollcall.Config{Services: map[string]rollcall.ServiceConfig{"billing": {}}})
	s.list("dead", "a", &net.TCPAddr{Port: testserver.FreePort(t)})
	cancelled, cancel := context.WithCancel(t.Context())
	life, expire := context.WithCancel(t.Context())
	s.serve("slow", "a", func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/cancel" {
			cancel()
		} else {
			expire()
		}
		<-r.Context().Done()
	})

	_ = s.call(cancelled, "GET", "http://slow/cancel")
	_ = s.call(t.Context(), "GET", "http://billing")
	s.describes(s.spans.Ended()[0], "GET client Unset", "error.type=abandoned")
	s.describes(s.spans.Ended()[1], "choose instance internal Error", "error.type=no_instances", "server.address=billing")
	_ = s.call(t.Context(), "GET", "http://dead")
	_ = s.call(routing.WithSelector(t.Context(), routing.Equal("version", "9")), "GET", "http://slow")
	_ = s.call(overdueAtEnd{life}, "GET", "http://slow")
	s.reports(
		"rollcall.call.duration{error.type=abandoned,rollcall.protocol=http,server.address=slow} 1",
		"rollcall.call.duration{error.type=timeout,rollcall.protocol=http,server.address=slow} 1",
		"rollcall.call.duration{error.type=no_match,rollcall.protocol=http,server.address=slow} 1",
		"rollcall.call.duration{error.type=no_instances,rollcall.protocol=http,server.address=billing} 1",
		"rollcall.call.duration{error.type=unreachable,rollcall.protocol=http,server.address=dead} 1",
		"rollcall.ejections{rollcall.protocol=http,rollcall.state=down,server.address=dead} 1",
		"rollcall.instance.count{rollcall.protocol=http,rollcall.state=down,server.address=dead} 1",
		"rollcall.instance.count{rollcall.protocol=http,rollcall.state=healthy,server.address=billing} 0")
}

func TestStrangersAddNoLabels(t *testing.T) {
	t.Parallel()
	s := newScene(t, rollcall.Config{})
	s.serve("inventory", "a", answer)
	for n := range 200 {
		_ = s.call(t.Context(), "GET", fmt.Sprintf("http://stranger-%d", n))
		must(t, s.call(t.Context(), fmt.Sprint("stranger-", n), fmt.Sprintf("http://inventory/stranger-%d", n)))
	}
	s.reports(
		"rollcall.call.duration{error.type=no_instances,rollcall.protocol=http,server.address=_OTHER} 200",
		"http.client.request.duration{http.request.method=_OTHER,http.response.status_code=200,server.address=inventory} 200")
	if series := strings.Join(s.series(), "\n"); strings.Contains(series, "stranger") {
		t.Error(series)
	}
}

func TestDialsAreCalls(t *testing.T) {
	t.Parallel()
	s := newScene(t, rollcall.Config{})
	s.serve("db", "a", answer)
	conn, err := s.node.Balancer().DialContext(t.Context(), "tcp", "db")
	must(t, err)
	conn.Close()
	s.describes(s.spans.Ended()[0], "tcp client Unset", "rollcall.instance.id=a")
	s.reports("rollcall.call.duration{rollcall.protocol=tcp,server.address=db} 1")
}
