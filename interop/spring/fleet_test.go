//go:build spring

// Package spring_test runs Rollcall beside real Spring Cloud, on Consul and on Nacos:
//
//	mvn -f interop/spring/pom.xml package
//	go test -tags spring ./interop/spring
package spring_test

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/testserver"
)

const (
	// springCache is how long a Spring caller keeps a list.
	springCache = 35 * time.Second
	// springDrain is the setting that the manual gives for Spring's callers.
	springDrain = 40 * time.Second
	// patience bounds every wait. It allows for a JVM's start on a loaded machine.
	patience = 4 * time.Minute
)

// fleet is one registry, and what its members need to trust each other.
type fleet struct {
	registry *testserver.Server
	cert     *testserver.Certificate
}

func (f fleet) onConsul() bool { return f.registry.Scheme == "consul" }

func TestSpringCloud(t *testing.T) {
	jar(t)
	on := func(start func(testing.TB, testserver.Options) *testserver.Server) func(*testing.T) {
		return func(t *testing.T) {
			f := fleet{start(t, testserver.Options{}), testserver.NewCA(t).Issue("127.0.0.1", "localhost")}
			together(t, scenes{"JavaCallsGo": f.javaCallsGo, "GoCallsJava": f.goCallsJava})
		}
	}
	together(t, scenes{"consul": on(testserver.Consul), "nacos": on(testserver.Nacos)})
}

// callers are the Java processes that call Go. Each scene has service IDs of its own,
// and Spring keeps a list and its settings per service, so scenes share them.
type callers struct {
	fleet
	servlet  *java // all defaults, except for the services of steeringProperties
	reactive *java // the WebFlux gateway, all defaults
	tuned    *java // with tunedProperties; it is also the Java instance of the service mixed
}

func (f fleet) javaCallsGo(t *testing.T) {
	trust := f.trustStore(t)
	c := callers{fleet: f}
	c.servlet = f.launchJava(t, javaSpec{service: "caller", trust: trust,
		properties: append(gatewayRoutes("webmvc"), steeringProperties...)})
	c.reactive = f.launchJava(t, javaSpec{service: "gateway", trust: trust, reactive: true, properties: gatewayRoutes("webflux")})
	c.tuned = f.launchJava(t, javaSpec{service: "mixed", name: "java", properties: tunedProperties})
	awaitReady(t, c.servlet, c.reactive, c.tuned)
	// These go first, as a cold JVM takes seconds over each kind of call.
	t.Run("EveryClient", c.everyClient)
	t.Run("Secure", c.secure)
	together(t, scenes{
		"Metadata":            c.metadata,
		"Steering":            c.steering,
		"IgnoredByDefault":    c.ignoredByDefault,
		"NacosLoadBalancer":   c.nacosLoadBalancer,
		"Replace":             c.replace,
		"RestartInPlace":      c.restartInPlace,
		"SparseTraffic":       c.sparseTraffic,
		"ShortDrainWarns":     c.shortDrainWarns,
		"DrainThatDoesNotFit": c.drainThatDoesNotFit,
		"NotReady":            c.notReady,
		"OutOfService":        c.outOfService,
	})
}

type scenes map[string]func(*testing.T)

// together runs subtests at the same time. They mostly wait, and t.Parallel would run only one for each core.
func together(t *testing.T, all scenes) {
	var running sync.WaitGroup
	for _, name := range slices.Sorted(maps.Keys(all)) {
		running.Go(func() { t.Run(name, all[name]) })
	}
	running.Wait()
}

// eventually waits until check returns nil.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", patience, err)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// unless returns nil if the condition holds.
func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
