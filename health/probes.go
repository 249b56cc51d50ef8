package health

import (
	"io"
	"net/http"
)

// The paths that [Probes] serves.
const (
	ReadinessPath = "/readyz"
	LivenessPath  = "/livez"
	ActuatorPath  = "/actuator/health" // with /readiness and /liveness below it
)

// Probes answers Kubernetes probes and Spring's health requests with 200 or 503,
// and a body such as {"status":"UP"}. It runs no check and shows no error.
type Probes struct {
	// Ready reports whether the process should get calls. Nil means always.
	Ready func() bool
	// Live reports whether it can go on without a restart. Nil means always.
	Live func() bool
}

// Readiness returns a handler for any path, whose status is UP or OUT_OF_SERVICE.
func (p Probes) Readiness() http.Handler { return page{p.Ready, "OUT_OF_SERVICE", ""} }

// Liveness returns a handler for any path, whose status is UP or DOWN.
func (p Probes) Liveness() http.Handler { return page{p.Live, "DOWN", ""} }

// Actuator returns a handler for any path, whose status is UP if the process is
// live and ready, and DOWN if not.
func (p Probes) Actuator() http.Handler {
	return page{func() bool { return holds(p.Live) && holds(p.Ready) }, "DOWN", `,"groups":["liveness","readiness"]`}
}

// Wrap serves [ReadinessPath], [LivenessPath] and [ActuatorPath], and hands every
// other request to next.
func (p Probes) Wrap(next http.Handler) http.Handler {
	readiness, liveness, actuator := p.Readiness(), p.Liveness(), p.Actuator()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler := next
		switch r.URL.Path {
		case ReadinessPath, ActuatorPath + "/readiness":
			handler = readiness
		case LivenessPath, ActuatorPath + "/liveness":
			handler = liveness
		case ActuatorPath:
			handler = actuator
		}
		handler.ServeHTTP(w, r)
	})
}

func holds(condition func() bool) bool { return condition == nil || condition() }

type page struct {
	up         func() bool
	downStatus string
	moreFields string
}

func (p page) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	status := "UP"
	if !holds(p.up) {
		status = p.downStatus
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = io.WriteString(w, `{"status":"`+status+`"`+p.moreFields+"}\n") // A prober that left needs no answer.
}
