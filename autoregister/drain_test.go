package autoregister_test

import (
	"cmp"
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/autoregister"
	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registration"
)

func TestDrainGoesByEvidence(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		drain        autoregister.Drain
		stopTimeout  time.Duration
		callsFor     time.Duration // one every 100 ms
		takes        time.Duration
		path, header string
		want         time.Duration
		advice       string
	}{
		"idle":                      {want: propagation},
		"callers hear on time":      {callsFor: 1850 * time.Millisecond, want: 2300 * time.Millisecond},
		"a late caller":             {callsFor: 2950 * time.Millisecond, want: 5900 * time.Millisecond},
		"a caller that never ends":  {callsFor: time.Hour, want: 10 * s, advice: "rollcall.Drain(40 * time.Second)"},
		"the stop timeout":          {callsFor: time.Hour, stopTimeout: 6 * s, want: 4 * s, advice: "rollcall.Drain(40 * time.Second)"},
		"Spring, with a drain":      {drain: autoregister.Drain{Min: 40 * s}, callsFor: 35 * s, want: 40 * s},
		"a drain that is too short": {drain: autoregister.Drain{Min: 40 * s}, callsFor: 45550 * time.Millisecond, want: 48500 * time.Millisecond, advice: "rollcall.Drain(55 * time.Second)"},
		"probes by path":            {callsFor: time.Hour, path: "/actuator/health/readiness", want: propagation},
		"probes by agent":           {callsFor: time.Hour, header: "User-Agent=kube-probe/1.33", want: propagation},
		"an open call":              {callsFor: time.Millisecond, takes: 7 * s, want: 7 * s},
		"an event stream":           {callsFor: time.Millisecond, takes: time.Hour, header: "Accept=text/event-stream", want: propagation},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := simple(t, autoregister.Config{Drain: c.drain})
				must(t, f.Start(t.Context()))
				handler := f.Traffic().Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
					deadline.Sleep(r.Context(), c.takes)
				}))
				began := time.Now()
				go func() {
					for time.Since(began) < c.callsFor && t.Context().Err() == nil {
						r := httptest.NewRequestWithContext(t.Context(), "GET", cmp.Or(c.path, "/"), nil)
						r.Header.Set("User-Agent", "Java/17")
						if name, value, ok := strings.Cut(c.header, "="); ok {
							r.Header.Set(name, value)
						}
						handler.ServeHTTP(httptest.NewRecorder(), r)
						deadline.Sleep(t.Context(), 100*time.Millisecond)
					}
				}()

				ctx, cancel := context.WithTimeout(t.Context(), cmp.Or(c.stopTimeout, time.Hour))
				defer cancel()
				must(t, f.Stop(ctx))
				if took := time.Since(began); took < c.want || took > c.want+50*time.Millisecond {
					t.Errorf("drained for %s, want %s", took, c.want)
				}
				if warns := f.logged("Java/17") && f.logged(c.advice); warns != (c.advice != "") {
					t.Errorf("warned: %t, want the advice %q", warns, c.advice)
				}
			})
		})
	}
}

func TestOnlyDrainingResponsesAreMarked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := simple(t, autoregister.Config{})
		must(t, f.Start(t.Context()))
		instance := f.instances()[0]
		call := func() http.Header {
			response := httptest.NewRecorder()
			f.Traffic().Middleware(http.NotFoundHandler()).ServeHTTP(response, httptest.NewRequest("POST", "/", nil))
			return response.Header()
		}
		if header := call(); header.Get(registration.HeaderLeaving)+header.Get("Connection") != "" {
			t.Errorf("before the stop: %v", header)
		}
		must(t, f.Stop(t.Context()))
		if header := call(); !instance.IsNamedBy(header.Get(registration.HeaderLeaving)) || header.Get("Connection") != "close" {
			t.Errorf("after it: %v", header)
		}
	})
}
