package main

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/testserver"
)

func TestUIOnAnAddressThatItRefuses(t *testing.T) {
	t.Parallel()
	for _, listen := range []string{"0.0.0.0:0", "a:b:c"} {
		at(t, "memory://").run(exitUsage, "ui", "--listen", listen)
	}
}

func TestTheAdminHandlersOwnRefusalIsNotAboutALogin(t *testing.T) {
	t.Parallel()
	_, handler := adminOf(t, localURL(t))
	user{TB: t}.run(exitUsage, "explain", "a", "-l", "token=x", "--admin", handler).says("may not name").omits("--admin-header")
	user{TB: t}.run(0, "inspect", "--admin", handler, "--json").says("[]")
	guarded := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer guarded.Close()
	user{TB: t}.run(exitDenied, "inspect", "--admin", guarded.URL).says("--admin-header")
}

func TestAnInterruptedDoctorBlamesNothing(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var out bytes.Buffer
	code := run(ctx, []string{"doctor", "--registry", "consul://" + server.Listener.Addr().String()}, nil, &out, &out)
	if code != exitInterrupted || strings.Contains(out.String(), "fail") {
		t.Errorf("exited with %d:\n%s", code, &out)
	}
}

// Nacos 3 answers a wrong password as this proxy does.
func TestABare500ToANacosLogin(t *testing.T) {
	t.Parallel()
	server := testserver.Nacos(t, testserver.Options{Auth: true})
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.Addr})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/login") {
			http.Error(w, `{"message":"No message available"}`, http.StatusInternalServerError)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	defer front.Close()
	address, err := net.ResolveTCPAddr("tcp", server.Addr)
	must(t, err)
	u := configured(t, "registry: {url: %q, grpc_port: %d}", server.URLVia(front.Listener.Addr().String()), address.Port+1000)
	u.run(exitFailed, "doctor").says("fail login", "read the server's log")
	u.run(exitDenied, "ls")
}

func TestExplainWaitsForTheListAsLongAsItIsTold(t *testing.T) {
	t.Parallel()
	server := testserver.Consul(t, testserver.Options{})
	one, _ := peer(t, "one", "1")
	owner(t, server.URL(), one)
	eventually(t, "it up", func() bool { return strings.Contains(at(t, server.URL()).run(0, "ls", "inventory").out, " UP ") })
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.Addr})
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // The command hangs up on its watch.
	var busyUntil atomic.Int64
	busyFor := func(d time.Duration) { busyUntil.Store(time.Now().Add(d).UnixNano()) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/inventory") && time.Now().UnixNano() < busyUntil.Load() {
			http.Error(w, "busy", http.StatusInternalServerError)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	defer front.Close()
	u := at(t, server.URLVia(front.Listener.Addr().String()))
	busyFor(6 * time.Second) // A service waits for 5 s.
	u.run(0, "explain", "inventory").says("100.0% one")
	busyFor(time.Hour)
	u.run(exitUnreachable, "explain", "inventory", "--timeout=200ms")
}

func TestCallGivesABinaryBodyOnlyAsBase64(t *testing.T) {
	t.Parallel()
	one, _ := peer(t, "one", "1")
	at(t, "static://inventory="+one.Addr()).run(0, "call", "inventory", "-d", "\xff", "--json").says(`"body_base64":`).omits(`"body":`)
}
