package loadbalancer_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registration"
)

// startInOrder returns a balancer whose first choice is always the instance with the lowest ID.
func startInOrder(t *testing.T, settings loadbalancer.Settings, instances ...registration.Instance) *fixture {
	settings.Strategy = "first"
	return start(t, loadbalancer.Config{Defaults: settings}, loadbalancer.Options{
		Strategies: map[string]loadbalancer.Strategy{"first": firstCandidate},
	}, instances...)
}

// stream is a body that net/http cannot rewind.
type stream struct {
	io.Reader
	closes atomic.Int32
}

func (s *stream) Close() error {
	s.closes.Add(1)
	return nil
}

func TestRefusedWriteMovesOnWithItsWholeBody(t *testing.T) {
	text := strings.Repeat("order ", 100_000)
	once := &stream{Reader: strings.NewReader(text)}
	for name, body := range map[string]io.Reader{"rewindable": strings.NewReader(text), "stream": once} {
		f := startInOrder(t, loadbalancer.Settings{}, refusing(t, "a"), refusing(t, "b"), refusing(t, "c"), serve(t, "d", echo))
		if got, err := send(f.Client(), request(t.Context(), "POST", "http://inventory/", body)); err != nil || got != text {
			t.Errorf("%s: got %d bytes of %d, error %v", name, len(got), len(text), err)
		}
	}
	eventually(t, "the stream is closed once", func() bool { return once.closes.Load() == 1 })
}

func TestErrorNamesTheInstancesTried(t *testing.T) {
	a, b := refusing(t, "a"), refusing(t, "b")
	body := &stream{Reader: strings.NewReader("x")}
	_, err := send(startWith(t, loadbalancer.Settings{}, a, b).Client(), request(t.Context(), "POST", "http://inventory/", body))
	failed, ok := errors.AsType[*loadbalancer.CallError](err)
	if !ok || len(failed.Failures) != 2 || !errors.Is(err, loadbalancer.ErrNotSent) || !errors.Is(err, syscall.ECONNREFUSED) ||
		!strings.Contains(err.Error(), `"a" at `+a.Addr()) || !strings.Contains(err.Error(), `"b" at `+b.Addr()) {
		t.Errorf("error = %v", err)
	}
	if body.closes.Load() != 1 {
		t.Errorf("the body was closed %d times", body.closes.Load())
	}
}

func TestWriteThatMayHaveRunIsNeverRepeated(t *testing.T) {
	hangUp := func(linger int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_ = conn.(*net.TCPConn).SetLinger(linger)
			_ = conn.Close()
		}
	}
	faults := map[string]http.HandlerFunc{
		"close": hangUp(-1),
		"reset": hangUp(0),
		"503":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(503) },
	}
	for name, fault := range faults {
		for _, method := range []string{"POST", "PUT", "DELETE"} {
			for _, ownPool := range []bool{true, false} {
				var runs atomic.Int32
				handler := func(w http.ResponseWriter, r *http.Request) {
					if r.Method != "GET" && r.Header.Get("Idempotency-Key") == "k" {
						_, _ = io.Copy(io.Discard, r.Body)
						runs.Add(1)
						fault(w, r)
					}
				}
				f := startInOrder(t, loadbalancer.Settings{}, serve(t, "a", handler), serve(t, "b", handler))
				client := f.Client()
				if !ownPool {
					client = f.NewTransport(loadbalancer.TransportOptions{Base: &http.Transport{}}).Client()
				}
				mustGet(t, client, "http://inventory/") // net/http replays only on a connection that it reuses.
				req := request(t.Context(), method, "http://inventory/", nil)
				if method != "DELETE" {
					req = request(t.Context(), method, "http://inventory/", strings.NewReader("order"))
				}
				req.Header.Set("Idempotency-Key", "k")
				if _, err := send(client, req); err == nil || errors.Is(err, loadbalancer.ErrNotSent) || runs.Load() != 1 {
					t.Errorf("%s, %s, own pool %v: ran %d times, error %v", name, method, ownPool, runs.Load(), err)
				}
				client.CloseIdleConnections()
			}
		}
	}
}

// The server closes a kept connection just as a write sets out on it.
func TestWriteOnAConnectionThatThePeerClosedMovesOn(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells what a peer has acknowledged")
	}
	for range 20 { // Sometimes net/http sees the close first.
		writeOnClosedConnection(t)
	}
}

func writeOnClosedConnection(t *testing.T) {
	listener := listen(t)
	accepted := make(chan net.Conn, 1)
	go func() {
		conn, _ := listener.Accept()
		_ = listener.Close()
		_, _ = http.ReadRequest(bufio.NewReader(conn))
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
		accepted <- conn
	}()
	client := startInOrder(t, loadbalancer.Settings{}, instanceAt("a", listener.Addr()), serve(t, "b", echo)).Client()
	mustGet(t, client, "http://inventory/")
	conn := <-accepted

	ctx := whenHeadersAreBuffered(t.Context(), func() { _ = conn.Close() })
	if got, err := send(client, request(ctx, "POST", "http://inventory/", &stream{Reader: strings.NewReader("order")})); got != "order" {
		t.Errorf("got %q, error %v", got, err)
	}
}

func TestWhatIsRetried(t *testing.T) {
	background := context.Background()
	for name, c := range map[string]struct {
		status   int
		method   string
		ctx      context.Context
		settings loadbalancer.Settings
		runs     int32
	}{
		"a read after 503":      {503, "GET", background, loadbalancer.Settings{}, 3},
		"a read after 502":      {502, "HEAD", background, loadbalancer.Settings{}, 3},
		"not after 500":         {500, "GET", background, loadbalancer.Settings{}, 1},
		"not after 504":         {504, "GET", background, loadbalancer.Settings{}, 1},
		"not after 429":         {429, "GET", background, loadbalancer.Settings{}, 1},
		"0 means none":          {503, "GET", background, loadbalancer.Settings{Retries: new(0)}, 1},
		"3 means three":         {503, "GET", background, loadbalancer.Settings{Retries: new(3)}, 4},
		"none for one call":     {503, "GET", loadbalancer.WithRetries(background, 0), loadbalancer.Settings{}, 1},
		"no budget":             {503, "GET", background, loadbalancer.Settings{RetryBudget: new(0.0)}, 1},
		"writes of a service":   {503, "PUT", background, loadbalancer.Settings{RetryWrites: new(true)}, 3},
		"one repeatable write":  {503, "PUT", loadbalancer.WithRepeatable(background), loadbalancer.Settings{}, 3},
		"a write is not a read": {503, "PUT", background, loadbalancer.Settings{}, 1},
	} {
		var runs atomic.Int32
		client := startWith(t, c.settings, numbered(5)...).NewTransport(loadbalancer.TransportOptions{Base: roundTripper(func(req *http.Request) (*http.Response, error) {
			runs.Add(1)
			defer req.Body.Close()
			if body, _ := io.ReadAll(req.Body); string(body) != "order" {
				t.Errorf("%s: the body was %q", name, body)
			}
			return &http.Response{StatusCode: c.status, Body: io.NopCloser(strings.NewReader("why"))}, nil
		})}).Client()
		body, _ := send(client, request(c.ctx, c.method, "http://inventory/", &stream{Reader: strings.NewReader("order")}))
		if runs.Load() != c.runs || body != "why" {
			t.Errorf("%s: ran %d times, want %d, and the caller got %q", name, runs.Load(), c.runs, body)
		}
	}
}

func TestAnswerOutranksALaterFailureToConnect(t *testing.T) {
	busy := serve(t, "a", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "busy", http.StatusServiceUnavailable) })
	if body, err := get(startInOrder(t, loadbalancer.Settings{}, busy, refusing(t, "b")).Client(), "http://inventory/"); body != "busy\n" {
		t.Errorf("got %q, error %v", body, err)
	}
}

// whenHeadersAreBuffered runs act once a request has its connection, but before anything is sent.
func whenHeadersAreBuffered(ctx context.Context, act func()) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: act})
}

// The write has run by the time that its redirect is followed.
func TestFailureAfterARedirectIsNotSafeToRepeat(t *testing.T) {
	for name, want := range map[string]error{"refused": syscall.ECONNREFUSED, "unlisted": loadbalancer.ErrNoInstances} {
		f := startWith(t, loadbalancer.Settings{})
		var next []registration.Instance
		if name == "refused" {
			next = append(next, refusing(t, "b"))
		}
		f.set(service, serve(t, "a", func(w http.ResponseWriter, r *http.Request) {
			f.set(service, next...)
			eventually(t, "a is unlisted", func() bool {
				listed := f.Inspect()[0].Instances
				return len(listed) == 0 || listed[0].Instance.ID != "a"
			})
			http.Redirect(w, r, "/orders/1", http.StatusSeeOther)
		}))
		_, err := send(f.Client(), request(t.Context(), "POST", "http://inventory/orders", nil))
		if !errors.Is(err, want) || errors.Is(err, loadbalancer.ErrNotSent) {
			t.Errorf("%s: error = %v, and safe to repeat: %v", name, err, errors.Is(err, loadbalancer.ErrNotSent))
		}
	}
}

func TestReadWhoseConnectionBrokeTriesALoneInstanceOnceMore(t *testing.T) {
	for breaks, want := range map[int32]string{1: "ok", 5: ""} {
		var runs atomic.Int32
		f := startWith(t, loadbalancer.Settings{}, serve(t, "a", func(w http.ResponseWriter, r *http.Request) {
			if runs.Add(1) <= breaks {
				panic(http.ErrAbortHandler)
			}
			says("ok")(w, r)
		}))
		if got, err := get(f.Client(), "http://inventory/"); got != want || runs.Load() != 2 {
			t.Errorf("got %q after %d runs, error %v", got, runs.Load(), err)
		}
	}
}
