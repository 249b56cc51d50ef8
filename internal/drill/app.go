package drill

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/internal/testserver"
)

// specVariable holds a server's [ServerSpec] as JSON.
const specVariable = "DRILL_SERVER"

// ErrRefused stands for the answer 503, or gRPC's Unavailable.
var ErrRefused = errors.New("the instance refused the call")

// Fault is a way for a running server to misbehave.
type Fault string

// The faults.
const (
	NoFault Fault = "none"
	// Refusing answers every call with [ErrRefused].
	Refusing Fault = "refusing"
	// Slow adds 200 ms to every call.
	Slow Fault = "slow"
	// Realistic is no fault: calls take a median of 50 ms, and one in a hundred takes 2 s.
	Realistic Fault = "realistic"
)

// App is the application inside a server process, whichever library serves it.
type App struct {
	// Spec is what the drill asks of the process.
	Spec ServerSpec

	fault   atomic.Value
	ledgers map[Protocol]*os.File
}

// OpenApp returns the application of a process that a drill has started.
func OpenApp() (*App, error) {
	app := &App{ledgers: map[Protocol]*os.File{}}
	if err := json.Unmarshal([]byte(os.Getenv(specVariable)), &app.Spec); err != nil {
		return nil, fmt.Errorf("%s: %w", specVariable, err)
	}
	app.fault.Store(NoFault)
	for protocol := range app.Spec.Listen {
		file, err := os.OpenFile(ledgerPath(app.Spec, protocol), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		app.ledgers[protocol] = file
	}
	return app, nil
}

// Handle runs a call. The server answers [ErrRefused] with 503 or Unavailable.
func (a *App) Handle(ctx context.Context, call Call) error {
	fault := a.fault.Load().(Fault)
	if err := record(a.ledgers[call.Protocol], entry{call.Kind, call.ID, fault != Refusing}); err != nil {
		return err
	}
	work := a.Spec.Work
	switch fault {
	case Refusing:
		return ErrRefused
	case Slow:
		work += 200 * time.Millisecond
	case Realistic:
		work = time.Duration(float64(50*time.Millisecond) * math.Exp(0.5*rand.NormFloat64()))
		if rand.IntN(100) == 0 {
			work = 2 * time.Second
		}
	}
	if work == 0 {
		return nil
	}
	select {
	case <-time.After(work):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ServeControl takes the drill's orders until the process ends. Call it once the
// server has started: the drill takes its answer to mean that the process is ready.
func (a *App) ServeControl() error {
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /fault/{name}", func(_ http.ResponseWriter, r *http.Request) { a.fault.Store(Fault(r.PathValue("name"))) })
	return http.ListenAndServe(a.Spec.Control, mux)
}

func setFault(ctx context.Context, spec ServerSpec, fault Fault) error {
	_, err := (&testserver.Server{Addr: spec.Control}).Request(ctx, http.MethodPut, "/fault/"+string(fault), "")
	return err
}
