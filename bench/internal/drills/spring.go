package drills

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/internal/drill"
	"github.com/rollcall/rollcall/internal/drill/subject"
	"github.com/rollcall/rollcall/internal/testserver"
)

// spring runs Spring Cloud on both sides. JVMs are slow to start, so one fleet goes through
// all the faults, and each begins once the caller reaches all three instances with no failure.
func spring(t *testing.T, rate int) {
	target, err := filepath.Abs("../interop/spring/target")
	measure.Must(t, err)
	if _, err := os.Stat(filepath.Join(target, retryJar)); err != nil {
		t.Fatalf("%v: install Java 17 and Maven, and run `mvn -f ../interop/spring/pom.xml -P bench package`", err)
	}
	rows := []struct {
		name, backend string
		retries       bool
		outcomes      map[string]outcome
	}{
		{name: "On Nacos", backend: "nacos"}, {name: "On Consul", backend: "consul"},
		{name: "On Nacos, 3 tries by Spring Retry", backend: "nacos", retries: true}, {name: "On Consul, 3 tries by Spring Retry", backend: "consul", retries: true},
	}
	var running errgroup.Group
	if running.SetLimit(2); rate > lowRate { // At the low rate they mostly wait.
		running.SetLimit(1)
	}
	for at, row := range rows {
		running.Go(func() error {
			t.Run(row.name, func(t *testing.T) {
				f := &springFleet{t: t, rate: rate, target: target, registry: drill.StartRegistry(t, row.backend)}
				f.start(row.retries)
				rows[at].outcomes = f.drill()
			})
			return nil
		})
	}
	_ = running.Wait() // A row fails its own test.
	measure.Table(fmt.Sprintf("Spring Cloud: failed reads at %s calls/s", measure.Count(rate)), slices.Concat([]string{""}, faults, []string{"One slow: p99"})...)
	for _, row := range rows {
		cells := []string{row.name}
		for _, fault := range faults {
			cells = append(cells, row.outcomes[fault].String())
		}
		slowed := row.outcomes[slowdown]
		measure.Row(append(cells, slowed.cell(measure.Time(slowed.P99)))...)
	}
}

// springListAge is how long Spring's balancer keeps a list, and so how long a wipe can take to show.
const springListAge = 35 * time.Second

type springFleet struct {
	t        *testing.T
	rate     int
	target   string // the folder that Maven builds into
	registry drill.Registry
	caller   *jvm
	servers  []*jvm
}

type jvm struct{ testserver.Server }

// retryJar is Spring Retry, which Spring's balancer uses if it is on the class path.
const retryJar = "spring-retry.jar"

func (f *springFleet) start(retries bool) {
	f.caller = f.launch("caller", "caller", retries)
	for n := range fleetSize {
		f.servers = append(f.servers, f.launch(drill.Service, fmt.Sprint("server", n), false))
	}
	f.awaitReady(append(f.servers, f.caller)...)
	// Spring's balancer keeps its first list, so that must be whole.
	measure.Await(f.t, "Spring lists all", deadline/4, func() bool {
		var listed []struct{}
		return f.caller.ask(http.MethodGet, "/instances/"+drill.Service, &listed) == nil && len(listed) == fleetSize
	})
	f.load(hold) // for the compiler
}

func (f *springFleet) launch(service, name string, retries bool) *jvm {
	port, server := testserver.FreePort(f.t), f.registry.Server
	_, registryPort, _ := strings.Cut(server.Addr, ":")
	classPath := filepath.Join(f.target, "peer.jar")
	if retries {
		classPath += string(os.PathListSeparator) + filepath.Join(f.target, retryJar)
	}
	return &jvm{testserver.Server{Addr: fmt.Sprint("127.0.0.1:", port), Process: testserver.Run(f.t, testserver.Command{
		Path: "java",
		Args: []string{
			"-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Duser.home=.", "-Djava.io.tmpdir=.",
			"-Djdk.net.hosts.file=hosts", "-Djava.net.preferIPv4Stack=true",
			fmt.Sprint("-Dsun.net.client.defaultReadTimeout=", deadline.Milliseconds()), // RestTemplate has no deadline.
			fmt.Sprint("-Dsun.net.client.defaultConnectTimeout=", deadline.Milliseconds()),
			"-cp", classPath, "rollcall.peer.Peer", fmt.Sprint("--server.port=", port), "--spring.profiles.active=" + server.Scheme,
			"--spring.application.name=" + service, "--peer.name=" + name,
			"--spring.cloud.consul.port=" + registryPort, "--spring.cloud.nacos.discovery.server-addr=" + server.Addr,
			// These two do nothing without Spring Retry.
			"--spring.cloud.loadbalancer.retry.max-retries-on-next-service-instance=2", "--spring.cloud.loadbalancer.retry.retryable-status-codes=503",
		},
		Prepare: func(dir string) error { // Spring looks the machine's name up, which must not reach a DNS server.
			machine, err := os.Hostname()
			if err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(dir, "hosts"), []byte("127.0.0.1 localhost "+machine+"\n"), 0o600)
		},
		Ready: func(context.Context) error { return nil },
	})}}
}

func (f *springFleet) awaitReady(processes ...*jvm) {
	for _, j := range processes {
		measure.Await(f.t, j.Addr+" is ready", deadline/4, func() bool {
			return j.ask(http.MethodGet, "/actuator/health/readiness", nil) == nil
		})
	}
}

// ask decodes the answer, if one is wanted.
func (j *jvm) ask(method, path string, answer any) error {
	body, err := j.Request(context.Background(), method, path, "")
	if err != nil || answer == nil {
		return err
	}
	return json.Unmarshal([]byte(body), answer)
}

// load has the caller make calls in an open loop, and also returns how many instances answered.
func (f *springFleet) load(length time.Duration) (outcome, int) {
	var report struct {
		Sent, Failed int
		Answers      map[string]int
		P99Millis    float64
	}
	path := fmt.Sprintf("/load/template/%s?rate=%d&seconds=%.0f", drill.Service, f.rate, length.Seconds())
	began := time.Now()
	if err := f.caller.ask(http.MethodPost, path, &report); err != nil {
		f.t.Error(err)
	}
	late := max(0, time.Since(began)-length-2*deadline) // The last call may wait for two time-outs.
	return outcome{Made: report.Sent, Lost: report.Failed, P99: time.Duration(report.P99Millis * 1e6), Stall: late}, len(report.Answers)
}

// during keeps calls going, a second at a time, until the fault is over.
func (f *springFleet) during(fault func()) (sum outcome) {
	ctx, over := context.WithCancel(context.Background())
	var calling sync.WaitGroup
	calling.Go(func() {
		for ctx.Err() == nil {
			o, _ := f.load(time.Second)
			sum.Made, sum.Lost, sum.Stall = sum.Made+o.Made, sum.Lost+o.Lost, max(sum.Stall, o.Stall)
		}
	})
	defer calling.Wait()
	defer over()
	fault()
	return
}

func (f *springFleet) drill() map[string]outcome {
	outcomes, first := map[string]outcome{}, f.servers[0]
	run := func(name string, fault func() outcome) {
		measure.Await(f.t, "all is well before: "+name, 0, func() bool {
			o, answered := f.load(time.Second)
			return o.Lost == 0 && answered == fleetSize
		})
		outcomes[name] = fault()
		log.Printf("(%s, %s: %s)", f.t.Name(), name, outcomes[name])
	}
	held := func(length time.Duration, begin, end func()) func() outcome {
		return func() outcome {
			begin()
			defer end()
			o, _ := f.load(length)
			return o
		}
	}
	set := func(query string) func() {
		return func() { measure.Must(f.t, first.ask(http.MethodPost, "/fault?"+query, nil)) }
	}
	run(refuse, held(hold, set("status=503"), set("")))
	run(slowdown, held(slowHold, set("delayMillis=200"), set("")))
	run(freeze, held(hold, first.Pause, first.Resume))
	run(kill, held(hold, first.Stop, first.Start))
	run(restart, func() outcome {
		return f.during(func() {
			for _, j := range f.servers {
				j.Terminate()
				j.Start()
				f.awaitReady(j)
			}
		})
	})
	run(wipe, func() outcome {
		o := f.during(func() {
			f.registry.Server.Stop()
			time.Sleep(hold)
			f.registry.Server.Wipe()
			time.Sleep(springListAge)
		})
		f.caller.Stop() // With no list, it can take all the connections that Consul allows one address.
		measure.Await(f.t, "the registry answers", deadline, func() bool {
			listed, err := subject.Rollcall{}.Listed(f.t.Context(), f.registry.URL)
			o.Unlisted = fleetSize - listed
			return err == nil
		})
		return o
	})
	return outcomes
}
