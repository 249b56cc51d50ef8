package drill

import (
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/testserver"
)

// Soakable is a [Caller] that can go through [Soak].
type Soakable interface {
	// Split sends a percentage of calls to version 2 and the rest to version 1, each
	// falling back on any instance.
	Split(percent int) error
	// CloseIdle closes pooled connections, whose number follows the latest burst.
	CloseIdle()
}

// SoakReport is what came of a soak.
type SoakReport struct {
	Report
	// Rounds is the number of instance faults.
	Rounds int
	// Before and After are what this process held around those rounds, with no call in flight.
	Before, After Usage
}

// Usage is what the process of the callers holds.
type Usage struct {
	Goroutines int
	Heap       uint64
}

// Flat reports whether usage grew by no more than it varies.
func (r SoakReport) Flat() bool {
	return r.After.Goroutines <= r.Before.Goroutines+10 && r.After.Heap <= r.Before.Heap+2<<20
}

// trouble starts a fault, and returns what ends it.
type trouble struct {
	name  string
	start func() (heal func())
}

// Soak runs rounds for the hold, and at least until it has used every fault. A round
// changes the rules, troubles one instance and perhaps the registry, and heals both, so
// the caller always knows a healthy instance. Nothing else may run in the process meanwhile.
func Soak(t testing.TB, setup Setup, registry Registry, seed uint64) SoakReport {
	s := &scene{Setup: setup, t: t}
	for index := range fleetSize {
		s.fleet = append(s.fleet, s.launch(ServerSpec{Registries: []string{registry.URL}, Version: strconv.Itoa(1 + index%2)}, index == 0))
	}
	s.awaitListed(fleetSize, registry.URL)
	link := registry.newProxy(t)
	traffic := s.call(CallerSpec{Registries: []string{registry.Server.URLVia(link.Addr)}})
	caller, ok := traffic.caller.(Soakable)
	if !ok {
		t.Fatal("drill: the subject's caller is not Soakable")
	}
	s.awaitServing(s.fleet...)

	random := rand.New(rand.NewPCG(seed, seed))
	ofInstances, ofRegistry := s.instanceTroubles(random), registryTroubles(registry, link)
	traffic.lull.Lock()
	result := SoakReport{Before: measureUsage(caller)}
	traffic.lull.Unlock()
	for end := time.Now().Add(s.Hold); result.Rounds < len(ofInstances) || time.Now().Before(end); result.Rounds++ {
		first, second := deal(random, ofRegistry, result.Rounds), deal(random, ofInstances, result.Rounds)
		percent, hold := 20+random.IntN(61), time.Second+time.Duration(random.Int64N(int64(2*time.Second)))
		s.note("round %d: %s, %s, %d%% to version 2, for %s", result.Rounds, first.name, second.name, percent, hold.Round(time.Millisecond))
		healRegistry, healInstance := first.start(), second.start()
		must(t, caller.Split(percent))
		time.Sleep(hold)
		healRegistry()
		healInstance()
		s.awaitListed(fleetSize, registry.URL)
		s.awaitServing(s.fleet...)
	}
	// What the last round started may take a while to end. A leak never does.
	s.stopTraffic()
	result.After = measureUsage(caller)
	for end := time.Now().Add(patience); !result.Flat() && time.Now().Before(end); {
		result.After = measureUsage(caller)
	}
	result.Report = s.finish()
	return result
}

// deal goes through the deck, and shuffles it for each pass.
func deal(random *rand.Rand, deck []trouble, round int) trouble {
	if round%len(deck) == 0 {
		random.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
	}
	return deck[round%len(deck)]
}

func (s *scene) instanceTroubles(random *rand.Rand) []trouble {
	victim := func() *instance {
		i := s.fleet[random.IntN(fleetSize)]
		s.note("the victim is %v", i.spec.Listen)
		return i
	}
	return []trouble{
		{"kill", func() func() { i := victim(); i.kill(); return i.start }},
		{"freeze", func() func() { i := victim(); i.process.Pause(); return i.process.Resume }},
		{"503", func() func() { i := victim(); i.set(Refusing); return func() { i.set(NoFault) } }},
		{"instance's packets dropped", partition((*testserver.Proxy).Blackhole, s.fleet[0].proxies...)},
		{"instance cut off", partition((*testserver.Proxy).Cut, s.fleet[0].proxies...)},
	}
}

func registryTroubles(registry Registry, link *testserver.Proxy) []trouble {
	return []trouble{
		{"registry well", func() func() { return func() {} }},
		{"registry wiped", func() func() { registry.Server.Stop(); return registry.Server.Wipe }},
		{"registry's packets dropped", partition((*testserver.Proxy).Blackhole, link)},
		{"registry cut off", partition((*testserver.Proxy).Cut, link)},
	}
}

func partition(how func(*testserver.Proxy), proxies ...*testserver.Proxy) func() (heal func()) {
	each := func(do func(*testserver.Proxy)) {
		for _, proxy := range proxies {
			do(proxy)
		}
	}
	return func() func() {
		each(how)
		return func() { each((*testserver.Proxy).Restore) }
	}
}

// measureUsage takes the least of several samples, as probes and renewals come and go.
func measureUsage(caller Soakable) Usage {
	var least Usage
	for sample := range 10 {
		caller.CloseIdle()
		time.Sleep(pollInterval)
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		now := Usage{runtime.NumGoroutine(), stats.HeapAlloc}
		if sample == 0 {
			least = now
		}
		least = Usage{min(least.Goroutines, now.Goroutines), min(least.Heap, now.Heap)}
	}
	return least
}
