package loadbalancer_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func TestServiceIDsNamesAndBasePaths(t *testing.T) {
	uri := serve(t, "a", func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) })
	f := start(t, loadbalancer.Config{Services: map[string]loadbalancer.ServiceConfig{
		"stock":  {Name: "stock-service", Group: "WAREHOUSE", BasePath: "api/v1/"},
		"laptop": {Address: uri.Addr(), Routing: routing.ServiceConfig{Selector: routing.Equal("version", "2")}},
	}}, loadbalancer.Options{})
	f.set("My_App.v2", uri)
	f.set("WAREHOUSE@@stock-service", uri)
	for url, want := range map[string]string{
		"http://My_App.v2/x":        "/x",
		"http://My_App.v2:8080/x":   "/x",
		"http://stock/a%2Fb/?q=%20": "/api/v1/a%2Fb/?q=%20",
		"http://stock":              "/api/v1",
		"http://laptop/x":           "/x",
	} {
		if got := mustGet(t, f.Client(), url); got != want {
			t.Errorf("%s arrived as %s, want %s", url, got, want)
		}
	}
	if _, err := get(f.Client(), uri.URI().String()); !errors.Is(err, loadbalancer.ErrNoInstances) {
		t.Errorf("calling an address: %v", err)
	}
}

func TestHostRuleHoldsOnEveryAttemptAndTheRequestIsNotModified(t *testing.T) {
	for _, c := range []struct{ rule, explicit, want string }{
		{"", "", "<a> <b>"},
		{loadbalancer.HostService, "", "inventory inventory"},
		{"", "shop.example", "shop.example shop.example"},
	} {
		hosts := make(chan string, 2)
		noting := func(status int) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				hosts <- r.Host
				w.WriteHeader(status)
			}
		}
		a, b := serve(t, "a", noting(503)), serve(t, "b", noting(200))
		req := request(routing.WithLane(t.Context(), "gray"), "GET", "http://inventory/x", nil)
		if c.explicit != "" {
			req.Host = c.explicit
		}
		before := req.Clone(req.Context())
		res, err := startInOrder(t, loadbalancer.Settings{Host: c.rule}, a, b).Transport().RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		_ = res.Body.Close()
		if got := <-hosts + " " + <-hosts; got != strings.NewReplacer("<a>", a.Addr(), "<b>", b.Addr()).Replace(c.want) {
			t.Errorf("hosts = %s, want %s", got, c.want)
		}
		if !reflect.DeepEqual(req, before) || res.Request != req {
			t.Errorf("the request became %+v", req)
		}
	}
}

func TestConcurrentCallsReachOnlyTheirVersion(t *testing.T) {
	v1, v2 := serve(t, "a", says("1")), serve(t, "b", says("2"))
	v1.Metadata, v2.Metadata = map[string]string{"version": "1"}, map[string]string{"version": "2"}
	client := startWith(t, loadbalancer.Settings{}, v1, v2).Client()
	var all sync.WaitGroup
	for i := range 60 {
		all.Go(func() {
			asked, want := strconv.Itoa(i%3+1), strconv.Itoa(i%3%2+1)
			ctx := routing.WithSelector(t.Context(), routing.Equal("version", asked), routing.Equal("version", "1"))
			if got, err := send(client, request(ctx, "GET", "http://inventory/", nil)); got != want {
				t.Errorf("version %s reached %q: %v", asked, got, err)
			}
		})
	}
	all.Wait()
	ctx := routing.WithSelector(t.Context(), routing.Equal("version", "3"))
	if _, err := send(client, request(ctx, "GET", "http://inventory/", nil)); !errors.Is(err, routing.ErrNoMatch) {
		t.Errorf("error = %v", err)
	}
}

func TestRedirectsStayWithinTheService(t *testing.T) {
	client := startPeer(t, loadbalancer.ServiceConfig{BasePath: "/api"}, serve(t, "a", func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			w.Header().Set("Location", strings.Replace(to, "SELF", r.Host, 1))
			w.WriteHeader(http.StatusFound)
		}
		_, _ = io.WriteString(w, r.URL.Path+" "+r.Header.Get("Authorization"))
	})).Client()
	const returned = "/api/dir/from token"
	for to, want := range map[string]string{
		"/api/there": "/api/there token", "there": "/api/dir/there token",
		"http://SELF/api/there": "/api/there token", "http://inventory/api/there": "/api/there token",
		"/apiary": returned, "../../up": returned, "http://billing/api/x": returned, "//billing/x": returned,
	} {
		req := request(t.Context(), "GET", "http://inventory/dir/from?to="+to, nil)
		req.Header.Set("Authorization", "token")
		if got, err := send(client, req); got != want {
			t.Errorf("to %s: got %q, want %q: %v", to, got, want, err)
		}
	}
}

func TestDrainMarkIsStripped(t *testing.T) {
	f := startWith(t, loadbalancer.Settings{}, serve(t, "a", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(registration.HeaderLeaving, named("a").LeavingMark())
	}))
	res, err := f.Client().Get("http://inventory/")
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	if f.wantState("a", loadbalancer.Leaving); res.Header.Get(registration.HeaderLeaving) != "" {
		t.Error("the mark reached the caller")
	}
}

func TestCallersOwnMistakesEjectNobody(t *testing.T) {
	f := startWith(t, loadbalancer.Settings{}, serve(t, "a", echo), serve(t, "b", echo))
	cancelled, cancel := context.WithCancel(t.Context())
	mustGet(t, f.Client(), "http://inventory/")
	cancel()
	badHeader := request(t.Context(), "GET", "http://inventory/", nil)
	badHeader.Header.Set("X-Bad", "a\nb")
	for _, build := range []func() *http.Request{
		func() *http.Request { return badHeader },
		func() *http.Request { return request(cancelled, "GET", "http://inventory/", nil) },
		func() *http.Request {
			body, writer := io.Pipe()
			writer.CloseWithError(errors.New("the uploader went away"))
			return request(t.Context(), "POST", "http://inventory/", body)
		},
	} {
		for range 12 {
			_, err := send(f.Client(), build())
			if failed, _ := errors.AsType[*loadbalancer.CallError](err); failed == nil || len(failed.Failures) != 1 {
				t.Fatalf("error = %v", err)
			}
		}
		f.wantState("a", loadbalancer.Healthy)
		f.wantState("b", loadbalancer.Healthy)
	}
}

// The listener stands for a stopped process: the kernel accepts, and nothing answers.
func TestCallsStuckOnAFrozenInstanceMoveOn(t *testing.T) {
	t.Parallel()
	ca := testserver.NewCA(t)
	settings := loadbalancer.Settings{TLS: registry.TLS{CAFile: ca.File}, ConnectTimeout: time.Hour}
	sibling := serveTLS(t, "b", ca.Issue("127.0.0.1").Config(), says("ok"))
	for method, secure := range map[string]bool{"GET": false, "POST": true} { // A write still in its handshake was not sent.
		frozen := instanceAt("a", listen(t).Addr())
		frozen.Secure = secure
		f := startInOrder(t, settings, frozen, sibling)
		if body, err := send(f.Client(), request(t.Context(), method, "http://inventory/", nil)); body != "ok" {
			t.Errorf("%s: got %q, error %v", method, body, err)
		}
		f.wantState("a", loadbalancer.Frozen)
	}
}

// lineEcho answers each line at once, after an upgrade or in a stream.
func lineEcho(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	if r.Header.Get("Upgrade") != "" {
		conn, buffered, _ := control.Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(conn, buffered.Reader)
		return
	}
	_, _ = control.EnableFullDuplex(), control.Flush()
	for lines := bufio.NewScanner(r.Body); lines.Scan(); _ = control.Flush() {
		_, _ = fmt.Fprintln(w, lines.Text())
	}
}

func TestStreamsAndUpgradesCountUntilTheyEnd(t *testing.T) {
	ca := testserver.NewCA(t)
	h2c := httptest.NewUnstartedServer(http.HandlerFunc(lineEcho))
	h2c.Config.Protocols = new(http.Protocols)
	h2c.Config.Protocols.SetHTTP1(true)
	h2c.Config.Protocols.SetUnencryptedHTTP2(true)
	h2c.Start()
	t.Cleanup(h2c.Close)
	for name, instance := range map[string]registration.Instance{
		"HTTP/1.1":     serve(t, "a", lineEcho),
		"HTTP/2.0 TLS": serveTLS(t, "a", ca.Issue("127.0.0.1").Config(), lineEcho),
		"HTTP/2.0 h2c": instanceAt("a", h2c.Listener.Addr()),
	} {
		f := startWith(t, loadbalancer.Settings{TLS: registry.TLS{CAFile: ca.File}, H2C: new(strings.HasSuffix(name, "h2c"))}, instance)
		for _, upgrade := range []bool{false, true} {
			body, pipe := io.Pipe()
			req, out := request(t.Context(), "POST", "http://inventory/", body), io.Writer(pipe)
			if upgrade {
				req = request(t.Context(), "GET", "http://inventory/", nil)
				req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
			}
			res, err := f.Client().Do(req)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if upgrade {
				out = res.Body.(io.Writer)
			} else if !strings.HasPrefix(name, res.Proto) {
				t.Errorf("%s: spoke %s", name, res.Proto)
			}
			for in, i := bufio.NewReader(res.Body), 0; i < 3; i++ {
				_, _ = fmt.Fprintln(out, "ping", i)
				if line, err := in.ReadString('\n'); line != fmt.Sprintln("ping", i) || f.view("a").InFlight != 1 {
					t.Errorf("%s, upgrade %v: got %q, %v, with %d in flight", name, upgrade, line, err, f.view("a").InFlight)
				}
			}
			_, _, _ = res.Body.Close(), res.Body.Close(), pipe.Close()
			f.wantNoneInFlight()
		}
	}
}

func TestReverseProxyMovesAWriteOn(t *testing.T) {
	gateway := startGateway(t, startInOrder(t, loadbalancer.Settings{}, refusing(t, "a"), serve(t, "b", echo)))
	if got, err := send(gateway.Client(), request(t.Context(), "POST", gateway.URL, strings.NewReader("order"))); got != "order" {
		t.Errorf("got %q, error %v", got, err)
	}
}

func TestConnectionsAreReusedAndClosedWhenTheInstanceGoes(t *testing.T) {
	var opened, closed atomic.Int32
	server := httptest.NewUnstartedServer(says("ok"))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if counter := map[http.ConnState]*atomic.Int32{http.StateNew: &opened, http.StateClosed: &closed}[state]; counter != nil {
			counter.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	f := startWith(t, loadbalancer.Settings{}, instanceAt("a", server.Listener.Addr()))
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() {
			for range 50 {
				if _, err := get(f.Client(), "http://inventory/"); err != nil {
					t.Error(err)
				}
			}
		})
	}
	if all.Wait(); opened.Load() > 100 {
		t.Errorf("%d connections for 16 workers", opened.Load())
	}
	f.set(service)
	eventually(t, "all are closed", func() bool { return closed.Load() == opened.Load() })
}
