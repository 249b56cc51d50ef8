package drills

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/bench/internal/fleet"
	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/internal/drill"
	"github.com/rollcall/rollcall/internal/drill/subject"
	"github.com/rollcall/rollcall/internal/testserver"
)

// spring runs Spring Cloud on both sides. JVMs are slow to start, so one fleet goes through
// all the faults, and each begins once the caller reaches all three instances with no failure.
func spring(t *testing.T) {
	jar, err := filepath.Abs("../interop/spring/target/peer.jar")
	measure.Must(t, err)
	if _, err := os.Stat(jar); err != nil {
		t.Fatalf("%v: install Java 17 and Maven, and run `mvn -f ../interop/spring/pom.xml package`", err)
	}
	backends := []string{"Nacos", "Consul"}
	outcomes := make([]map[string]outcome, len(backends))
	var running sync.WaitGroup // Both at once, as they mostly wait.
	for at, name := range backends {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				outcomes[at] = newSpringFleet(t, jar, drill.StartRegistry(t, strings.ToLower(name))).drill()
			})
		})
	}
	running.Wait()
	measure.Table(fmt.Sprintf("Spring Cloud: failed reads at %d calls/s", lowRate), slices.Concat([]string{""}, faults, []string{"One slow: p99"})...)
	for at, name := range backends {
		cells := []string{"On " + name}
		for _, fault := range faults {
			cells = append(cells, outcomes[at][fault].String())
		}
		measure.Row(append(cells, measure.Time(outcomes[at][slowdown].P99))...)
	}
}

// springListAge is how long Spring's balancer keeps a list, and so how long a wipe can take to show.
const springListAge = 35 * time.Second

type springFleet struct {
	t        *testing.T
	registry drill.Registry
	caller   *jvm
	servers  []*jvm
}

type jvm struct {
	*testserver.Process
	base string
}

func newSpringFleet(t *testing.T, jar string, registry drill.Registry) *springFleet {
	f := &springFleet{t: t, registry: registry}
	f.caller = f.launch(jar, "caller", "caller")
	for n := range fleetSize {
		f.servers = append(f.servers, f.launch(jar, drill.Service, fmt.Sprint("server", n)))
	}
	f.awaitReady(append(f.servers, f.caller)...)
	// Spring's balancer keeps its first list, so that must be whole.
	measure.Await(t, "Spring lists all", deadline/4, func() bool {
		var listed []struct{}
		return f.caller.ask(http.MethodGet, "/instances/"+drill.Service, &listed) == nil && len(listed) == fleetSize
	})
	f.load(hold) // for the compiler
	return f
}

func (f *springFleet) launch(jar, service, name string) *jvm {
	port, server := testserver.FreePort(f.t), f.registry.Server
	_, registryPort, _ := strings.Cut(server.Addr, ":")
	return &jvm{base: fmt.Sprint("http://127.0.0.1:", port), Process: testserver.Run(f.t, testserver.Command{
		Path: "java",
		Args: []string{
			"-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Duser.home=.", "-Djava.io.tmpdir=.",
			"-Djdk.net.hosts.file=hosts", "-Djava.net.preferIPv4Stack=true",
			fmt.Sprint("-Dsun.net.client.defaultReadTimeout=", deadline.Milliseconds()), // RestTemplate has no deadline.
			fmt.Sprint("-Dsun.net.client.defaultConnectTimeout=", deadline.Milliseconds()),
			"-jar", jar, fmt.Sprint("--server.port=", port), "--spring.profiles.active=" + server.Scheme,
			"--spring.application.name=" + service, "--peer.name=" + name,
			"--spring.cloud.consul.port=" + registryPort, "--spring.cloud.nacos.discovery.server-addr=" + server.Addr,
		},
		Prepare: func(dir string) error { // Spring looks the machine's name up, which must not reach a DNS server.
			machine, err := os.Hostname()
			if err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(dir, "hosts"), []byte("127.0.0.1 localhost "+machine+"\n"), 0o600)
		},
		Ready: func(context.Context) error { return nil },
	})}
}

func (f *springFleet) awaitReady(processes ...*jvm) {
	for _, j := range processes {
		measure.Await(f.t, j.base+" is ready", deadline/4, func() bool {
			return fleet.Do(http.DefaultClient.Do).Get(f.t.Context(), j.base+"/actuator/health/readiness") == nil
		})
	}
}

// ask decodes the answer, if there is one.
func (j *jvm) ask(method, path string, answer any) error {
	req, err := http.NewRequest(method, j.base+path, nil)
	if err != nil {
		return err
	}
	req.Close = true
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	switch {
	case err != nil || res.StatusCode == http.StatusOK && answer == nil:
		return err
	case res.StatusCode != http.StatusOK:
		return fmt.Errorf("%s: %s", path, res.Status)
	}
	return json.Unmarshal(body, answer)
}

// load has the caller make calls in an open loop, and also returns how many instances answered.
func (f *springFleet) load(length time.Duration) (outcome, int) {
	var report struct {
		Sent, Failed int
		Answers      map[string]int
		P99Millis    float64
	}
	path := fmt.Sprintf("/load/template/%s?rate=%d&seconds=%.0f", drill.Service, lowRate, length.Seconds())
	if err := f.caller.ask(http.MethodPost, path, &report); err != nil {
		f.t.Error(err)
	}
	return outcome{Made: report.Sent, Lost: report.Failed, P99: time.Duration(report.P99Millis * 1e6)}, len(report.Answers)
}

// during keeps calls going, a second at a time, until the fault is over.
func (f *springFleet) during(fault func()) (sum outcome) {
	ctx, over := context.WithCancel(context.Background())
	var calling sync.WaitGroup
	calling.Go(func() {
		for ctx.Err() == nil {
			o, _ := f.load(time.Second)
			sum.Made, sum.Lost = sum.Made+o.Made, sum.Lost+o.Lost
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
		log.Printf("(Spring Cloud on %s, %s: %s)", f.registry.Server.Scheme, name, outcomes[name])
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
		listed, err := subject.Rollcall{}.Listed(f.t.Context(), f.registry.URL)
		measure.Must(f.t, err)
		o.Unlisted = fleetSize - listed
		return o
	})
	return outcomes
}
