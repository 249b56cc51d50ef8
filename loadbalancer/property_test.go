package loadbalancer_test

import (
	"context"
	"errors"
	"flag"
	"math"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
)

func init() {
	// The same cases on every run, unless the command line asks for others.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
}

func property(t *testing.T, holds func(*rapid.T)) {
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, holds) })
}

func drawInstances(t *rapid.T, most int) []registration.Instance {
	instances := numbered(rapid.IntRange(1, most).Draw(t, "size"))
	for i := range instances {
		instances[i].Weight = registration.WeightOf(rapid.SampledFrom([]float64{1, 1, 0.25, 3, 10}).Draw(t, "weight"))
		instances[i].Metadata["version"] = strconv.Itoa(rapid.IntRange(1, 3).Draw(t, "version"))
		instances[i].Metadata["zone"] = rapid.SampledFrom([]string{"a", "b"}).Draw(t, "zone")
	}
	return instances
}

func TestNoPickBreaksItsSelector(t *testing.T) {
	strategies := []string{"adaptive", "round_robin", "random", "least_requests", "peak_ewma", "consistent_hash", "same_instance"}
	property(t, func(t *rapid.T) {
		f := start(t, loadbalancer.Config{Defaults: loadbalancer.Settings{
			Strategy: rapid.SampledFrom(strategies).Draw(t, "strategy"), Subset: new(rapid.IntRange(0, 3).Draw(t, "subset")),
			SlowStart: new(time.Second), Ejection: loadbalancer.EjectionConfig{Failures: new(1)},
		}}, loadbalancer.Options{Self: named("self", "zone=a")})
		for range 4 {
			instances := drawInstances(t, 8)
			instances[0].Status = registration.Status(rapid.IntRange(0, 2).Draw(t, "status"))
			f.list(instances...)
			for call := range 20 {
				version := strconv.Itoa(rapid.IntRange(1, 3).Draw(t, "asked"))
				allowed := func(i registration.Instance) bool {
					return i.Status == registration.StatusUp && i.Metadata["version"] == version
				}
				ctx := routing.WithSelector(loadbalancer.WithHashKey(context.Background(), strconv.Itoa(call)), routing.Equal("version", version))
				attempt, err := f.binding.Pick(ctx, read)
				if possible := slices.ContainsFunc(instances, allowed); possible != (err == nil) {
					t.Fatalf("an instance matches: %v, but the error is %v", possible, err)
				} else if !possible {
					continue
				}
				if got := attempt.Endpoint().Instance(); !allowed(got) || !slices.ContainsFunc(instances, got.Equal) {
					t.Fatalf("version %s went to %+v", version, got)
				}
				time.Sleep(time.Duration(rapid.IntRange(0, 300).Draw(t, "ms")) * time.Millisecond)
				attempt.Report(loadbalancer.Result{Outcome: loadbalancer.Outcome(rapid.IntRange(0, 6).Draw(t, "outcome"))})
				attempt.Done()
			}
		}
	})
}

func TestSharesFollowAnyWeights(t *testing.T) {
	property(t, func(t *rapid.T) {
		instances, total := drawInstances(t, 12), 0.0
		for _, instance := range instances {
			total += instance.Weight.Value()
		}
		counts := startWith(t, loadbalancer.Settings{}, instances...).count(2000, nil)
		for _, instance := range instances {
			if want := 2000 * instance.Weight.Value() / total; math.Abs(float64(counts[instance.ID])-want) > 15 {
				t.Fatalf("%s got %d calls, want %.0f", instance.ID, counts[instance.ID], want)
			}
		}
	})
}

func TestHashingMovesOnlyTheKeysItMust(t *testing.T) {
	property(t, func(t *rapid.T) {
		instances := append(drawInstances(t, 24), named("spare"))
		f := startWith(t, loadbalancer.Settings{Strategy: loadbalancer.ConsistentHash}, instances...)
		before := f.owners(200)

		at := rapid.IntRange(0, len(instances)-1).Draw(t, "changed")
		changed := instances[at].ID
		factor := rapid.SampledFrom([]float64{0, 0.5, 2}).Draw(t, "factor")
		next := slices.Clone(instances)
		next[at].Weight = registration.WeightOf(next[at].Weight.Value() * factor)
		f.list(next...)
		for key, owner := range f.owners(200) {
			if owner != before[key] && (factor > 1 && owner != changed || factor < 1 && before[key] != changed) {
				t.Fatalf("key %d moved from %s to %s, when %s changed by %v", key, before[key], owner, changed, factor)
			}
		}
		f.set(service, instances...)
		if synctest.Wait(); !slices.Equal(f.owners(200), before) {
			t.Fatal("the keys did not move back")
		}
	})
}
