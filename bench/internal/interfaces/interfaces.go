// Package interfaces times the rest of what users call, on real registries.
package interfaces

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall/rollcall/bench/internal/fleet"
	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/internal/drill"
)

// Tables are the section's tables, by name, in order.
var Tables = []testing.InternalTest{{Name: "backends", F: backends}, {Name: "grpc", F: grpcCalls}, {Name: "rules", F: rules}}

// poll is the pause between looks at a list.
const poll = 100 * time.Microsecond

func backends(t *testing.T) {
	service := build(t, "examples/inventory")
	measure.Table("Starting, stopping and finding a service",
		"", "Start to listed", "Stop to exit", "A new caller's first call", "Register to first call", "The same with the bare client")
	for _, backend := range []struct {
		name string
		bare func(*testing.T, drill.Registry) bareClient
	}{{"nacos", bareNacos}, {"consul", bareConsul}, {"etcd", bareEtcd}, {"redis", bareRedis}, {"local", nil}} {
		t.Run(backend.name, func(t *testing.T) {
			registry, addr := drill.StartRegistry(t, backend.name), fleet.Serve(t)
			start, stop := startAndStop(t, service, registry.URL)
			trials := []func(round int) time.Duration{firstCall(t, registry.URL, addr), registerToCall(t, registry.URL, addr)}
			if backend.bare != nil {
				trials = append(trials, bareRegisterToCall(t, backend.bare(t, registry), addr))
			}
			samples := make([][]time.Duration, len(trials))
			for round := range measure.Repeats {
				for i, trial := range trials {
					samples[i] = append(samples[i], trial(round))
				}
			}
			cells := []string{"`" + backend.name + "://`", measure.Time(start), measure.Time(stop), "", "", "it has none"}
			for i, times := range samples {
				cells[3+i] = measure.Time(measure.Median(times))
			}
			measure.Row(cells...)
		})
	}
}

// build builds a program of the main module, whose start is not slowed by linking the peers.
func build(t *testing.T, dir string) string {
	path := filepath.Join(t.TempDir(), filepath.Base(dir))
	command := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", path, "./"+dir)
	command.Dir = ".."
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", dir, err, out)
	}
	return path
}

// startAndStop times a process from its launch until another's watch lists it, and from SIGTERM to its exit.
func startAndStop(t *testing.T, program, url string) (start, stop time.Duration) {
	watcher := fleet.Open(t, url)
	var starts, stops []time.Duration
	for round := range 3 {
		service := fmt.Sprint("started", round)
		listed := func() bool {
			instances, err := watcher.Instances(t.Context(), service)
			measure.Must(t, err)
			return len(instances) > 0
		}
		listed()
		process := exec.CommandContext(t.Context(), program)
		process.Dir = t.TempDir()
		process.Env = []string{"PATH=" + os.Getenv("PATH"), "ROLLCALL_SERVICE=" + service, "ROLLCALL_REGISTRY=" + url, "ROLLCALL_LISTEN=127.0.0.1:0"}
		began := time.Now()
		measure.Must(t, process.Start())
		measure.Await(t, "the service is listed", poll, listed)
		starts = append(starts, time.Since(began))

		time.Sleep(100 * time.Millisecond) // fx handles signals only once its start is over.
		began = time.Now()
		measure.Must(t, process.Process.Signal(syscall.SIGTERM))
		measure.Must(t, process.Wait())
		stops = append(stops, time.Since(began))
	}
	return measure.Median(starts), measure.Median(stops)
}

// firstCall times a new node from its making to its first answer, with its connection to the registry.
func firstCall(t *testing.T, url, addr string) func(int) time.Duration {
	measure.Must(t, fleet.Open(t, url).Register(t.Context(), fleet.At(fleet.Service, addr)))
	return func(int) time.Duration {
		began := time.Now()
		measure.Must(t, fleet.Do(fleet.Caller(t, url).Client().Do).Get(t.Context(), "http://"+fleet.Service))
		return time.Since(began)
	}
}

// settle lets a new watch reach the server before anything is timed.
const settle = 200 * time.Millisecond

// registerToCall times a new instance from Register to the first answer that a watching caller gets from it.
func registerToCall(t *testing.T, url, addr string) func(int) time.Duration {
	owner, caller := fleet.Open(t, url), fleet.Caller(t, url)
	do := fleet.Do(caller.Client().Do)
	return func(round int) time.Duration {
		service := fmt.Sprint("fresh", round)
		answers := func() bool { return do.Get(t.Context(), "http://"+service) == nil }
		answers()
		lists, err := caller.Discovery().Watch(t.Context(), service) // The client's own watch, shared.
		measure.Must(t, err)
		time.Sleep(settle)
		began := time.Now()
		measure.Must(t, owner.Register(t.Context(), fleet.At(service, addr)))
		for list := range lists {
			if list.Len() > 0 {
				break
			}
		}
		measure.Await(t, "the instance answers", 0, answers)
		return time.Since(began)
	}
}
