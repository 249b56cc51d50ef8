package ui_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/rollcall/rollcall/cmd/rollcall/internal/ui"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/ui/internal/scene"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestListensOnlyOnLoopback(t *testing.T) {
	t.Parallel()
	s := scene.New(t)
	s.Serve("")
	if !strings.HasPrefix(s.URL, "http://127.0.0.1:") {
		t.Errorf("the default address is %s", s.URL)
	}
	taken := strings.Trim(strings.TrimPrefix(s.URL, "http:"), "/")
	port := strings.TrimPrefix(taken, "127.0.0.1:")
	for listen, want := range map[string]string{
		"0.0.0.0:0": "only on loopback", "[::]:0": "only on loopback", "page.test:0": "only on loopback",
		taken: taken, ":" + port: taken, port: taken, "localhost:" + port: taken, "a:b:c": "too many colons",
	} {
		if err := ui.Serve(t.Context(), nil, ui.Options{Listen: listen}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("listening on %q: got %v, want %q", listen, err, want)
		}
	}
}

func TestAnswersOnlyItsOwnPage(t *testing.T) {
	t.Parallel()
	s := scene.New(t)
	s.Serve("")
	for _, c := range []struct {
		request, header, value string
		want                   int
	}{
		{"GET ", "Sec-Fetch-Site", "none", 200},
		{"GET view", "Sec-Fetch-Site", "same-origin", 200},
		{"GET view", "Host", "localhost:9", 200},
		{"GET view", "Host", "[::1]:9", 200},
		{"GET app.js", "Origin", strings.TrimSuffix(s.URL, "/"), 200},
		{"GET view", "Host", "rebound.test", 403},
		{"GET view", "Host", "127.0.0.1.rebound.test:80", 403},
		{"GET view", "Host", "0.0.0.0:80", 403},
		{"GET ", "Sec-Fetch-Site", "cross-site", 403},
		{"GET view", "Sec-Fetch-Site", "same-site", 403},
		{"GET view", "Origin", "http://127.0.0.1:9", 403},
		{"GET view", "Origin", "null", 403},
		{"POST view", "Accept", "*/*", 405},
		{"GET view?page=-1", "Accept", "*/*", 400},
		{"GET view?status=sideways", "Accept", "*/*", 400},
		{"GET view?q=" + strings.Repeat("a+", 33), "Accept", "*/*", 400},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		req, _ := http.NewRequestWithContext(t.Context(), method, s.URL+path, nil)
		if req.Header.Set(c.header, c.value); c.header == "Host" {
			req.Host = c.value
		}
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(res.Body)
		res.Body.Close()
		if res.StatusCode != c.want || !strings.Contains(res.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("%+v: got %d, %v, %.80q", c, res.StatusCode, res.Header, body)
		}
	}
}
