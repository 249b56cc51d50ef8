package loadbalancer_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registration"
)

func TestSlowStart(t *testing.T) {
	eachSpreadingStrategy(t, func(t *testing.T, settings loadbalancer.Settings) {
		settings.SlowStart = new(time.Minute)
		f := startWith(t, settings, named("a"), named("b"), named("c"))
		f.count(1, nil)
		f.list(named("a"), named("b"), named("c"), named("new"))
		for _, weight := range []float64{0.1, 0.5, 1, 1} {
			warm := int(20_000 / (3 + weight))
			wantCounts(t, f.countKeyed(20_000), map[string]int{"a": warm, "b": warm, "c": warm, "new": 20_000 - 3*warm}, 0.2)
			time.Sleep(30*time.Second + time.Second)
		}
		f.list(named("lone"))
		wantCounts(t, f.count(10, nil), map[string]int{"lone": 10}, 0)
	})
}

func TestSubsetsAreStableAndSpread(t *testing.T) {
	bubble(t, func(t *testing.T) {
		startAs := func(id string) *fixture {
			return start(t, loadbalancer.Config{Defaults: loadbalancer.Settings{Subset: new(10)}},
				loadbalancer.Options{Self: registration.Instance{ID: id}}, numbered(100)...)
		}
		f := startAs("caller")
		subset := f.count(100, nil)
		if wantCounts(t, startAs("caller").count(100, nil), subset, 0); len(subset) != 10 {
			t.Fatalf("subset = %v", subset)
		}
		f.pick(t.Context(), nil)
		lost := f.hold(t.Context())
		lost.Report(loadbalancer.Result{Outcome: loadbalancer.Unreachable})
		after, kept := f.count(100, nil), 0
		for id := range after {
			kept += min(1, subset[id])
		}
		if len(after) != 10 || kept != 9 {
			t.Errorf("after losing one of %v, the subset is %v", subset, after)
		}
		used := map[string]bool{}
		for caller := range 50 {
			for id := range startAs(strconv.Itoa(caller)).count(10, nil) {
				used[id] = true
			}
		}
		if len(used) < 95 {
			t.Errorf("50 callers use only %d instances", len(used))
		}
	})
}

func TestZonesAndClusters(t *testing.T) {
	in := func(count int, metadata ...string) (instances []registration.Instance) {
		for i := range count {
			instances = append(instances, named(strings.NewReplacer("=", "-", ".", "-").Replace(strings.Join(metadata, "_"))+strconv.Itoa(i), metadata...))
		}
		return instances
	}
	for name, c := range map[string]struct {
		self     []string
		settings loadbalancer.Settings
		near     []registration.Instance
		far      []registration.Instance
		down     int
		want     int // of 1000
	}{
		"stays, in any case":    {self: []string{"zone=A"}, near: in(2, "zone=a"), far: in(4, "zone=b"), want: 1000},
		"too small":             {self: []string{"zone=a"}, near: in(1, "zone=a"), far: in(9, "zone=b"), want: 400},
		"unhealthy":             {self: []string{"zone=a"}, near: in(4, "zone=a"), far: in(4, "zone=b"), down: 2, want: 700},
		"all down":              {self: []string{"zone=a"}, near: in(2, "zone=a"), far: in(2, "zone=b"), down: 2},
		"turned off":            {self: []string{"zone=a"}, settings: loadbalancer.Settings{PreferZone: new(false)}, near: in(1, "zone=a"), far: in(1, "zone=b"), want: 500},
		"caller without a zone": {near: in(1, "x=y"), far: in(1, "zone=b"), want: 500},
		"cluster before zone": {
			self: []string{"nacos.cluster=hz", "zone=a"}, want: 1000, near: in(2, "nacos.cluster=hz", "zone=a"),
			far: append(in(2, "zone=a"), in(2, "nacos.cluster=hz", "zone=b")...),
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				f := start(t, loadbalancer.Config{Defaults: c.settings}, loadbalancer.Options{Self: named("self", c.self...)}, append(c.far, c.near...)...)
				for _, instance := range c.near[:c.down] {
					f.pick(preferring(instance.ID), map[string]loadbalancer.Outcome{instance.ID: loadbalancer.Unreachable})
				}
				counts, near := f.count(1000, nil), 0
				for _, instance := range c.near {
					near += counts[instance.ID]
				}
				if near < c.want-10 || near > c.want+10 {
					t.Errorf("%d calls stayed near, want %d: %v", near, c.want, counts)
				}
			})
		})
	}
}

// Three instances in three zones, as many fleets run.
func TestOnlyInstanceInTheZoneKeepsItsCallsUnlessItIsSlow(t *testing.T) {
	for name, c := range map[string]struct {
		near, far   time.Duration
		least, most int // of 200 calls that stay
	}{
		"quick":           {50 * time.Millisecond, time.Millisecond, 200, 200},
		"slow everywhere": {200 * time.Millisecond, 200 * time.Millisecond, 194, 200},
		"slow alone":      {200 * time.Millisecond, time.Millisecond, 1, 10},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				f := start(t, loadbalancer.Config{}, loadbalancer.Options{Self: named("self", "zone=a")},
					named("a", "zone=a"), named("b", "zone=b"), named("c", "zone=c"))
				stayed := 0
				for range 200 {
					attempt, took := f.hold(t.Context()), c.far
					if attempt.Endpoint().Instance().ID == "a" {
						stayed, took = stayed+1, c.near
					}
					time.Sleep(took)
					attempt.Report(loadbalancer.Result{})
					attempt.Done()
				}
				if stayed < c.least || stayed > c.most {
					t.Errorf("%d calls stayed, want %d to %d", stayed, c.least, c.most)
				}
			})
		})
	}
}
