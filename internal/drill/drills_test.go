package drill_test

import (
	"flag"
	"log"
	"os"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/drill"
	"github.com/rollcall/rollcall/internal/drill/subject"
	"github.com/rollcall/rollcall/internal/testserver"
)

func TestMain(m *testing.M) {
	subject.ServeIfAsked()
	// Drills mostly wait, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", "5"); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

// pastTTL is longer than any backend's default TTL.
const pastTTL = 12 * time.Second

// gentle is light traffic of every sort, with a deadline that a busy machine can keep.
// Calls take long enough for some to be in flight at any moment.
func gentle(hold time.Duration) drill.Setup {
	return drill.Setup{
		Subject:   subject.Rollcall{Patient: true},
		Protocols: []drill.Protocol{drill.HTTP, drill.GRPC}, Kinds: []drill.Kind{drill.Read, drill.Write},
		Rate: 30, MaxInFlight: 16, Deadline: 30 * time.Second, Work: 100 * time.Millisecond, Hold: hold,
	}
}

// checkSafe holds whatever is broken: no read is lost, and no write runs twice.
func checkSafe(t *testing.T, r drill.Report) {
	t.Helper()
	t.Log(r)
	if r.Reads.Made == 0 || r.Writes.Made == 0 || r.All().Phantom != 0 {
		t.Error("the calls and the servers' ledgers do not add up")
	}
	if r.Reads.Lost > 0 || r.Writes.Twice > 0 {
		t.Errorf("%d reads were lost, and %d writes ran twice", r.Reads.Lost, r.Writes.Twice)
	}
}

func checkNoLoss(t *testing.T, r drill.Report) {
	t.Helper()
	checkSafe(t, r)
	if r.Writes.Lost > 0 {
		t.Errorf("%d writes were lost", r.Writes.Lost)
	}
}

func inParallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

func onBackends(t *testing.T, run func(testing.TB, drill.Setup, drill.Registry) drill.Report, hold time.Duration, backends ...string) {
	t.Parallel()
	for _, backend := range backends {
		inParallel(t, backend, func(t *testing.T) { checkNoLoss(t, run(t, gentle(hold), drill.StartRegistry(t, backend))) })
	}
}

// TestSoak is not parallel, as it counts the goroutines of the whole process.
func TestSoak(t *testing.T) {
	r := drill.Soak(t, gentle(0), drill.StartRegistry(t, "etcd"), 1)
	checkSafe(t, r.Report)
	if !r.Flat() {
		t.Errorf("in %d rounds, usage went from %+v to %+v", r.Rounds, r.Before, r.After)
	}
}

func TestMoveFromConsulToNacos(t *testing.T) {
	t.Parallel()
	checkNoLoss(t, drill.Move(t, gentle(0), drill.StartRegistry(t, "consul"), drill.StartRegistry(t, "nacos")))
}

func TestRollingRestart(t *testing.T) {
	onBackends(t, drill.RollingRestart, 0, "nacos", "consul", "etcd", "redis", "gossip", "local")
}

func TestRegistryWiped(t *testing.T) {
	onBackends(t, drill.Wipe, pastTTL, "nacos", "consul", "etcd", "redis")
}

func TestTwoNamespaces(t *testing.T) { onBackends(t, drill.TwoNamespaces, 0, "nacos") }

func TestCallerRestartsDuringOutage(t *testing.T) {
	onBackends(t, drill.RestartCaller, time.Second, "nacos", "consul", "etcd")
}

func TestClusterLosesNode(t *testing.T) {
	t.Parallel()
	for backend, start := range map[string]func(testing.TB, testserver.Options) *testserver.Cluster{
		"etcd": testserver.EtcdCluster, "consul": testserver.ConsulCluster,
	} {
		for node, leader := range map[string]bool{"leader": true, "member": false} {
			inParallel(t, backend+"/"+node, func(t *testing.T) {
				checkNoLoss(t, drill.LoseNode(t, gentle(pastTTL), start(t, testserver.Options{}), leader))
			})
		}
	}
}

// The registry lists the faulty instance for longer than a call's deadline, so only the caller can save a read.
func TestFaultyInstance(t *testing.T) {
	t.Parallel()
	for name, run := range map[string]func(testing.TB, drill.Setup, drill.Registry) drill.Report{
		"kill": drill.Kill, "freeze": drill.Freeze, "503": drill.Refuse,
	} {
		for _, protocol := range []drill.Protocol{drill.HTTP, drill.GRPC} {
			inParallel(t, name+"/"+string(protocol), func(t *testing.T) {
				setup, registry := gentle(3*time.Second), drill.StartRegistry(t, "redis")
				setup.Protocols, setup.Rate = []drill.Protocol{protocol}, 60
				registry.URL += "?ttl=10m"
				checkSafe(t, run(t, setup, registry))
			})
		}
	}
}
