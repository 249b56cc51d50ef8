package autoregister

import (
	"net/http"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/registration"
)

// Middleware reports the handler's calls, and while the instance is leaving makes
// responses close their connection and carry its mark. The ResponseWriter is passed
// on as it is, so flushing and hijacking work.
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
			if isUpgrade(r) || firstValue(r, "Accept") == "text/event-stream" {
				t.End()
			} else {
				defer t.End()
			}
		}
		next.ServeHTTP(w, r)
	})
}

func isUpgrade(r *http.Request) bool { return firstValue(r, "Upgrade") != "" }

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
