// Package scale measures a caller of a very large fleet.
package scale

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/bench/internal/fleet"
	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/internal/drill"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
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
		if backend == "consul" {
			addConsulNode(t, server.Server, instances)
		} else {
			put(t, server, instances)
		}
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

// put writes records that last without being renewed, so that the load on the registry is the caller's alone.
func put(t *testing.T, server drill.Registry, instances []registration.Instance) {
	url := server.URL
	if server.Server.Scheme != "nacos" { // There a record lasts as long as its connection.
		url += "?ttl=1h"
	}
	writer := fleet.Open(t, url).Driver().(registry.Writer)
	var writing errgroup.Group
	writing.SetLimit(16)
	for _, instance := range instances {
		writing.Go(func() error { return writer.Put(t.Context(), instance) })
	}
	measure.Must(t, writing.Wait())
}

// addConsulNode writes to the catalog, as one agent is not meant to hold a whole fleet.
func addConsulNode(t *testing.T, consul *testserver.Server, instances []registration.Instance) {
	type object = map[string]any
	send := func(path string, body any) {
		text, err := json.Marshal(body)
		measure.Must(t, err)
		_, err = consul.Request(t.Context(), http.MethodPut, path, string(text))
		measure.Must(t, err)
	}
	node := instances[0].Host
	send("/v1/catalog/register", object{"Node": node, "Address": node})
	for batch := range slices.Chunk(instances, 60) {
		var operations []object
		for _, i := range batch {
			service := object{"ID": i.ID, "Service": i.Service, "Port": i.Port, "Meta": i.Metadata}
			operations = append(operations, object{"Service": object{"Verb": "set", "Node": node, "Service": service}})
		}
		send("/v1/txn", operations)
	}
}
