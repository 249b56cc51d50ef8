package autoregister

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/registration"
)

// Middleware reports the handler's calls, and while the instance is leaving makes
// responses close their connection and carry its mark. The ResponseWriter is passed
// on as it is, so flushing and hijacking work. The context of an event stream ends
// with the drain, or the server's stop would wait for it; its client reconnects.
func (t *Traffic) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mark := t.LeavingMark()
		if mark != "" {
			w.Header().Set(registration.HeaderLeaving, mark)
			if !isUpgrade(r) {
				w.Header().Set("Connection", "close")
			}
		}
		if !isProbe(r) {
			if mark != "" {
				t.NoteCaller(r.RemoteAddr, r.UserAgent())
			}
			t.Begin()
			switch {
			case isUpgrade(r):
				t.End()
			case isEventStream(r):
				t.End()
				ctx, cancel := context.WithCancel(r.Context())
				defer cancel()
				defer context.AfterFunc(t.drained, cancel)()
				r = r.WithContext(ctx)
			default:
				defer t.End()
			}
		}
		next.ServeHTTP(w, r)
	})
}

// isUpgrade passes over the offers that Java's clients add to ordinary calls.
func isUpgrade(r *http.Request) bool {
	protocol := firstValue(r, "Upgrade")
	return protocol != "" && protocol != "h2c" && !strings.HasPrefix(protocol, "TLS/")
}

// isEventStream means a subscription. A POST that is answered in events is a call, which nobody resumes.
func isEventStream(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.HasPrefix(firstValue(r, "Accept"), "text/event-stream")
}

// firstValue is Header.Get for a name that is canonical already.
func firstValue(r *http.Request, name string) string {
	if values := r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// Probes and scrapes go on for as long as the process lives, so they say nothing of callers.
var (
	probePaths  = [...]string{"/health", "/healthz", "/metrics", health.ReadinessPath, health.LivenessPath, health.ActuatorPath}
	probeAgents = [...]string{health.UserAgent, "kube-probe/", "Consul Health Check", "Nacos-Server", "ELB-HealthChecker", "GoogleHC", "Envoy/HC", "Prometheus/"}
)

func isProbe(r *http.Request) bool {
	agent := firstValue(r, "User-Agent")
	return slices.Contains(probePaths[:], r.URL.Path) || strings.HasPrefix(r.URL.Path, health.ActuatorPath+"/") ||
		slices.ContainsFunc(probeAgents[:], func(prefix string) bool { return strings.HasPrefix(agent, prefix) })
}
