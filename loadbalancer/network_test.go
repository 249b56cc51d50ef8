package loadbalancer_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registration"
)

// fleet is real HTTP servers on pipes, for a synctest bubble, with a client for them.
type fleet struct {
	*fixture
	client  *http.Client
	members []*member
	probes  atomic.Int32

	runsMu sync.Mutex
	runs   map[string]int // by the call's number
}

// member is one server, which can be frozen, killed and started again.
type member struct {
	registration.Instance
	fleet  *fleet
	calls  atomic.Int32
	handle atomic.Pointer[http.HandlerFunc]

	mu      sync.Mutex
	server  *http.Server
	accepts *pipeListener // nil while it is not running
	thawed  chan struct{} // closed unless it is frozen
}

func startFleet(t *testing.T, settings loadbalancer.Settings, size int) *fleet {
	f := &fleet{runs: map[string]int{}}
	for _, instance := range numbered(size) {
		m := &member{Instance: instance, fleet: f, thawed: make(chan struct{})}
		close(m.thawed)
		m.behave(says("ok"))
		m.start()
		f.members = append(f.members, m)
	}
	t.Cleanup(func() {
		for _, m := range f.members {
			m.kill()
			m.thaw()
		}
		time.Sleep(time.Minute) // for handlers that sleep
	})
	f.fixture = startWith(t, settings, numbered(size)...)
	f.client = f.NewTransport(loadbalancer.TransportOptions{Dial: f.dial}).Client()
	return f
}

func (f *fleet) dial(ctx context.Context, _, addr string) (net.Conn, error) {
	for _, m := range f.members {
		m.mu.Lock()
		listener := m.accepts
		m.mu.Unlock()
		if m.Addr() != addr || listener == nil {
			continue
		}
		near, far := net.Pipe()
		select {
		case listener.conns <- &freezableConn{far, m}:
			return near, nil
		case <-listener.closed:
		case <-ctx.Done():
		}
	}
	return nil, errors.New("connection refused")
}

func (m *member) behave(handler http.HandlerFunc) { m.handle.Store(&handler) }

func (m *member) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.RequestURI == "*" {
		m.fleet.probes.Add(1)
		return
	}
	m.calls.Add(1)
	m.fleet.runsMu.Lock()
	m.fleet.runs[r.URL.Path]++
	m.fleet.runsMu.Unlock()
	_, _ = io.Copy(io.Discard, r.Body)
	(*m.handle.Load())(w, r)
}

func (m *member) start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	server := &http.Server{Handler: m, DisableGeneralOptionsHandler: true}
	listener := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	m.server, m.accepts = server, listener
	go func() { _ = server.Serve(listener) }()
}

func (m *member) kill()     { _ = m.stopAccepting().Close() }
func (m *member) shutDown() { _ = m.stopAccepting().Shutdown(context.Background()) }

func (m *member) stopAccepting() *http.Server {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accepts = nil
	return m.server
}

// freeze stops the server's reads and writes. As with a stopped process, connecting still works.
func (m *member) freeze() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.thawed = make(chan struct{})
}

func (m *member) thaw() {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case <-m.thawed:
	default:
		close(m.thawed)
	}
}

func (m *member) awaitThaw() {
	m.mu.Lock()
	thawed := m.thawed
	m.mu.Unlock()
	<-thawed
}

type freezableConn struct {
	net.Conn
	member *member
}

func (c *freezableConn) Read(p []byte) (int, error) {
	defer c.member.awaitThaw()
	return c.Conn.Read(p)
}

func (c *freezableConn) Write(p []byte) (int, error) {
	c.member.awaitThaw()
	return c.Conn.Write(p)
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

func (l *pipeListener) Close() error {
	close(l.closed)
	return nil
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// traffic is an open loop of calls.
type traffic struct {
	method    string
	perSecond int
	lasting   time.Duration
	deadline  time.Duration // 0 for none
}

type tally struct {
	calls, lost, twice int
	times              []time.Duration
}

// drive makes the calls while events runs, and checks that none is left in flight.
func (f *fleet) drive(load traffic, events func()) tally {
	var result tally
	var mu sync.Mutex
	var all sync.WaitGroup
	all.Go(events)
	for end := time.Now().Add(load.lasting); time.Now().Before(end); time.Sleep(time.Second / time.Duration(load.perSecond)) {
		url := "http://inventory/" + strconv.Itoa(result.calls)
		result.calls++
		all.Go(func() {
			ctx, began := context.Background(), time.Now()
			if load.deadline > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, load.deadline)
				defer cancel()
			}
			var body io.Reader
			if load.method == "POST" {
				body = strings.NewReader("order")
			}
			_, err := send(f.client, request(ctx, load.method, url, body))
			mu.Lock()
			defer mu.Unlock()
			if result.times = append(result.times, time.Since(began)); err != nil {
				result.lost++
			}
		})
	}
	all.Wait()
	synctest.Wait()
	f.runsMu.Lock()
	defer f.runsMu.Unlock()
	for _, runs := range f.runs {
		result.twice += min(1, runs-1)
	}
	clear(f.runs)
	f.wantNoneInFlight()
	return result
}

func (f *fixture) wantNoneInFlight() {
	f.t.Helper()
	for _, service := range f.Inspect() {
		for _, instance := range service.Instances {
			if instance.InFlight != 0 {
				f.t.Errorf("%s has %d calls in flight", instance.Instance.ID, instance.InFlight)
			}
		}
	}
}

// view returns the view of an instance, for the one protocol that the test has called.
func (f *fixture) view(id string) loadbalancer.InstanceView {
	for _, service := range f.Inspect() {
		for _, instance := range service.Instances {
			if instance.Instance.ID == id {
				return instance
			}
		}
	}
	f.t.Fatalf("%s is not listed", id)
	return loadbalancer.InstanceView{}
}

func (f *fixture) wantState(id string, want loadbalancer.State) {
	f.t.Helper()
	if view := f.view(id); view.State != want {
		f.t.Errorf("%s is %v (%s), want %v", id, view.State, view.Reason, want)
	}
}

func after(d time.Duration, act func()) func() {
	return func() {
		time.Sleep(d)
		act()
	}
}

func sleeps(d time.Duration) http.HandlerFunc {
	return func(http.ResponseWriter, *http.Request) { time.Sleep(d) }
}

func answers(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

// bubble runs a test on a fake clock, beside the other tests.
func bubble(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}
