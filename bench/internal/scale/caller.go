package scale

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/bench/internal/fleet"
	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
)

const (
	callerRole = "scale-caller"
	restLength = 10 * time.Second
)

// footprint is what following the services adds to a process, and asks of the registry.
type footprint struct {
	FirstPicks     time.Duration
	Heap           float64
	Goroutines     int
	Connections    int // the most that were seen
	BytesPerSecond float64
	AllSeen        time.Duration
}

// PlayRoleIfAsked runs the caller and exits, if this process was started for that.
func PlayRoleIfAsked() {
	if args := os.Args; len(args) == 4 && args[1] == callerRole {
		services, _ := strconv.Atoi(args[3])
		measure.AsTest(func(t *testing.T) { call(t, args[2], services) })
	}
}

// call reports once it is at rest, and again when every service has one more instance.
func call(t *testing.T, url string, services int) {
	idle := bytesPerSecond(t, restLength/2) // go-zero reads files under /proc, in any program that links it.
	heap, goroutines, began := measure.Heap(), runtime.NumGoroutine(), time.Now()
	node := fleet.Caller(t, url)
	binding := node.Balancer().Bind(fleet.Probed)
	var picking errgroup.Group
	for n := range services {
		picking.Go(func() error {
			attempt, err := binding.Pick(t.Context(), loadbalancer.Call{Call: routing.Call{Service: serviceName(n)}})
			if err == nil {
				attempt.Report(loadbalancer.Result{})
				attempt.Done()
			}
			return err
		})
	}
	measure.Must(t, picking.Wait())
	f := footprint{FirstPicks: time.Since(began)}

	awaitSize := func(size int) {
		for n := range services {
			measure.Await(t, fmt.Sprint(serviceName(n), " has ", size), 10*time.Millisecond, func() bool {
				instances, err := node.Discovery().Instances(t.Context(), serviceName(n))
				measure.Must(t, err)
				if len(instances) != size {
					f.Connections = max(f.Connections, sockets(t))
				}
				return len(instances) == size
			})
		}
	}
	awaitSize(hosts)
	time.Sleep(2 * time.Second) // for the last watches to be set up
	f.BytesPerSecond = bytesPerSecond(t, restLength) - idle
	f.Heap, f.Goroutines, f.Connections = measure.Heap()-heap, runtime.NumGoroutine()-goroutines, max(f.Connections, sockets(t))

	reports := json.NewEncoder(os.Stdout)
	measure.Must(t, reports.Encode(f))
	awaitSize(hosts + 1)
	measure.Must(t, reports.Encode(f))
}

func sockets(t *testing.T) (count int) {
	files, err := filepath.Glob("/proc/self/fd/*")
	measure.Must(t, err)
	for _, file := range files {
		if target, _ := os.Readlink(file); strings.HasPrefix(target, "socket:") {
			count++
		}
	}
	return count
}

// bytesPerSecond returns how much the process reads and writes while the time passes.
func bytesPerSecond(t *testing.T, length time.Duration) float64 {
	before := bytesMoved(t)
	time.Sleep(length)
	return (bytesMoved(t) - before) / length.Seconds()
}

func bytesMoved(t *testing.T) float64 {
	text, err := os.ReadFile("/proc/self/io")
	measure.Must(t, err)
	var read, written float64
	_, err = fmt.Sscanf(string(text), "rchar: %f\nwchar: %f", &read, &written)
	measure.Must(t, err)
	return read + written
}
