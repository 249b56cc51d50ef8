package nacos_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rollcall/rollcall/adapters/nacos"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registry/registrytest"
)

func TestMain(m *testing.M) {
	// Each real server has dozens of clients. Run all at once on a busy machine, they starve
	// past the driver's time limits. The command line can still overrule this.
	if err := flag.Set("test.parallel", "2"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, auth := range map[string]bool{"open": false, "login": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testserver.Nacos(t, testserver.Options{Auth: auth})
			url, wipe := server.URL(), server.Wipe
			if auth && !testserver.UsesAlibabaNacos() {
				url, wipe = sharingLogins(t, server)
			}
			harness := registrytest.Harness{
				Open:   registrytest.Opener(url, nacos.Backend),
				Wipe:   func(*testing.T) { wipe() },
				Expiry: time.Second,
				// r-nacos lists no instance that is not up.
				Cannot: registrytest.Limits{ShowStatus: !testserver.UsesAlibabaNacos()},
			}
			if auth {
				harness.OpenRefused = registrytest.Opener(strings.Replace(url, server.Password, "wrong", 1), nacos.Backend)
			}
			registrytest.Run(t, harness)
		})
	}
}

func TestConformanceOnScriptedAlibaba(t *testing.T) {
	t.Parallel()
	_, server := startScripted(t, script{login: true, version3: true})
	harness := registrytest.Harness{Open: registrytest.Opener(server.url(), nacos.Backend)}
	server.Password = "wrong"
	harness.OpenRefused = registrytest.Opener(server.url(), nacos.Backend)
	registrytest.Run(t, harness)
}

// sharingLogins puts a proxy before the HTTP port that repeats the server's answer to a
// login. A debug build of r-nacos takes most of a second over each, and the suite has fifty clients.
func sharingLogins(t *testing.T, server *testserver.Server) (url string, wipe func()) {
	var mu sync.Mutex
	answers := map[string]*httptest.ResponseRecorder{}
	proxy := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", server.Addr },
		Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true},
		ErrorLog:  log.New(t.Output(), "", 0),
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/login") {
			proxy.ServeHTTP(w, r)
			return
		}
		form, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(form))
		mu.Lock()
		defer mu.Unlock()
		answer := answers[string(form)]
		if answer == nil {
			answer = httptest.NewRecorder()
			proxy.ServeHTTP(answer, r)
		}
		if answer.Code != http.StatusBadGateway {
			answers[string(form)] = answer
		}
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	}))
	t.Cleanup(front.Close)
	url = fmt.Sprintf("%s?grpc_port=%d", server.URLVia(front.Listener.Addr().String()), netip.MustParseAddrPort(server.Addr).Port()+1000)
	return url, func() {
		mu.Lock()
		defer mu.Unlock()
		server.Wipe()
		clear(answers)
	}
}
