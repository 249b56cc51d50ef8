// Package scale measures a caller of a very large fleet.
package scale

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/rollcall/rollcall/bench/internal/fleet"
	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/internal/drill"
	"github.com/rollcall/rollcall/registration"
)

// Tables are the section's tables, by name, in order.
var Tables = []testing.InternalTest{{Name: "fleet", F: largeFleet}, {Name: "churn", F: churn}}

// hosts is how many instances each service has.
const hosts = 20

func serviceName(n int) string { return "s" + strconv.Itoa(n) }

func largeFleet(t *testing.T) {
	measure.Table("One caller of many services, each of 20 instances",
		"", "Instances", "All first picks", "Heap", "Goroutines", "Connections", "Traffic at rest", "Every service changes: all seen in")
	var growth float64
	var consul footprint
	for _, backend := range []string{"nacos", "consul", "etcd", "redis"} {
		var tenth footprint
		for _, services := range []int{50, 500} {
			t.Run(fmt.Sprint(backend, services), func(t *testing.T) {
				f := measureCaller(t, backend, services)
				measure.Row("`"+backend+"://`", measure.Count(services*hosts), measure.Time(f.FirstPicks), fmt.Sprintf("%.1f MB", f.Heap),
					measure.Count(f.Goroutines), measure.Count(f.Connections), traffic(f.BytesPerSecond), measure.Time(f.AllSeen))
				if tenth.Heap == 0 {
					tenth = f
					return
				}
				growth = max(growth, f.Heap/tenth.Heap, float64(f.Goroutines)/float64(tenth.Goroutines), float64(f.Connections)/float64(tenth.Connections))
				if backend == "consul" {
					consul = f
				}
			})
		}
	}
	if t.Failed() {
		return
	}
	measure.Target("ten times the instances take at most ten times the heap, goroutines and connections", growth <= 10, "%.1f times at worst", growth)
	measure.Target("on Consul, under half of its 200 connections for an address, and no list over 10 s stale",
		consul.Connections < 100 && consul.AllSeen <= 10*time.Second, "%d and %s", consul.Connections, measure.Time(consul.AllSeen))
}

func traffic(bytesPerSecond float64) string {
	if bytesPerSecond < 1000 {
		return "under 1 kB/s"
	}
	return measure.Count(bytesPerSecond/1000) + " kB/s"
}

// measureCaller fills a registry, and has a process of its own call every service.
func measureCaller(t *testing.T, backend string, services int) (f footprint) {
	server := drill.StartRegistry(t, backend)
	addHost := func(host int) {
		instances := make([]registration.Instance, services)
		for n := range instances {
			instances[n] = fleet.Instance(serviceName(n), host)
		}
		server.Fill(t, fleet.Open, instances)
	}
	for host := range hosts {
		addHost(host)
	}
	caller := measure.Child(t, callerRole, server.URL, strconv.Itoa(services))
	caller.Stderr = os.Stderr
	out, err := caller.StdoutPipe()
	measure.Must(t, err)
	measure.Must(t, caller.Start())
	reports := json.NewDecoder(out)
	measure.Must(t, reports.Decode(&f))
	began := time.Now()
	addHost(hosts)
	measure.Must(t, reports.Decode(&f))
	f.AllSeen = time.Since(began)
	measure.Must(t, caller.Wait())
	return f
}
