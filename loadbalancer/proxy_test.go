package loadbalancer_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/loadbalancer"
)

func startGateway(t *testing.T, f *fixture) *httptest.Server {
	gateway := httptest.NewServer(&httputil.ReverseProxy{
		Transport: f.Transport(),
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", service },
	})
	t.Cleanup(gateway.Close)
	return gateway
}

func TestProxiedUploadMovesOnWithItsExpectationAndTrailers(t *testing.T) {
	const size = 8 << 20
	f := startInOrder(t, loadbalancer.Settings{}, refusing(t, "a"), serve(t, "b", func(w http.ResponseWriter, r *http.Request) {
		received, err := io.Copy(io.Discard, r.Body)
		w.Header().Set("Trailer", "X-Stored")
		_, _ = fmt.Fprint(w, received, err, " ", r.Header.Get("Expect"))
		w.Header().Set("X-Stored", "yes")
	}))
	gateway := startGateway(t, f)
	req := request(t.Context(), "PUT", gateway.URL, &stream{Reader: strings.NewReader(strings.Repeat("x", size))})
	req.Header.Set("Expect", "100-continue")
	res, err := gateway.Client().Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	if body, _ := io.ReadAll(res.Body); string(body) != fmt.Sprint(size, " <nil> 100-continue") || res.Trailer.Get("X-Stored") != "yes" {
		t.Errorf("got %q, with the trailer %v", body, res.Trailer)
	}
	f.wantNoneInFlight()
}
