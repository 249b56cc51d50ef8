package scale

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall/rollcall/bench/internal/fleet"
	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

const (
	restarts    = 1000
	churnLength = 10 * time.Second
	batchSize   = 100 // picks that are timed as one
)

// restart takes the first instances out and back in, with a pause after each of these changes.
func restart(sink registry.Sink, instances []registration.Instance, pause time.Duration) {
	due := time.Now()
	wait := func() {
		due = due.Add(pause)
		time.Sleep(time.Until(due))
	}
	for _, instance := range instances[:restarts] {
		sink.Change(nil, []string{instance.ID})
		wait()
		sink.Change([]registration.Instance{instance}, nil)
		wait()
	}
}

// pickWhile picks without a pause until work returns. It returns the times of batches, sorted, and their sum.
func pickWhile(t *testing.T, binding *loadbalancer.Binding, work func()) (batches []time.Duration, sum time.Duration) {
	var done atomic.Bool
	var picking sync.WaitGroup
	picking.Go(func() {
		for !done.Load() {
			began := time.Now()
			for range batchSize {
				fleet.Pick(context.Background(), t, binding, fleet.Service)
			}
			took := time.Since(began)
			batches, sum = append(batches, took), sum+took
		}
	})
	work()
	done.Store(true)
	picking.Wait()
	slices.Sort(batches)
	return batches, sum
}

func churn(t *testing.T) {
	measure.Table("Picks while 1,000 instances restart within 10 s",
		"Instances", "A pick at rest", "Meanwhile", "p99.9 of 100 picks at rest", "Meanwhile", "Lists built if the 2,000 changes come at once")
	var slowdown float64
	var mostBuilt int
	for _, size := range []int{1000, 10_000} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			instances := fleet.Instances(size)
			fed := fleet.Feed(t, instances)
			binding := fed.Bind(fleet.Probed)
			var means [2]float64
			var tails [2]time.Duration
			for i, work := range []func(){
				func() { time.Sleep(churnLength / 2) },
				func() { restart(fed.Sink, instances, churnLength/(2*restarts)) },
			} {
				batches, sum := pickWhile(t, binding, work)
				means[i], tails[i] = float64(sum)/float64(len(batches)*batchSize), batches[len(batches)*999/1000]
			}
			built := listsBuilt(t, instances)
			slowdown, mostBuilt = max(slowdown, means[1]/means[0]-1), max(mostBuilt, built)
			measure.Row(measure.Count(size), measure.Time(means[0]), measure.Time(means[1]), measure.Time(tails[0]), measure.Time(tails[1]),
				measure.Count(built))
		})
	}
	if t.Failed() {
		return
	}
	measure.Target("picks are no slower, to within a tenth", slowdown <= 0.1, "%+.0f%% in the worse row", 100*slowdown)
	measure.Target("a burst builds at most one list for ten changes", mostBuilt <= 2*restarts/10, "%d in the worse row", mostBuilt)
}

// listsBuilt counts how often a strategy is given new candidates during a burst of changes.
func listsBuilt(t *testing.T, instances []registration.Instance) int {
	var built, size atomic.Int64
	fed := fleet.FeedWith(t, instances, loadbalancer.Config{Defaults: loadbalancer.Settings{Strategy: "counted"}}, loadbalancer.Options{
		Strategies: map[string]loadbalancer.Strategy{"counted": func(candidates []loadbalancer.Candidate) loadbalancer.Picker {
			built.Add(1)
			size.Store(int64(len(candidates)))
			return nil
		}},
	})
	binding := fed.Bind(fleet.Probed)
	fleet.Pick(t.Context(), t, binding, fleet.Service)
	built.Store(0)
	pickWhile(t, binding, func() {
		restart(fed.Sink, instances, 0)
		fed.Sink.Change(nil, []string{instances[restarts-1].ID, instances[0].ID}) // Only the last list lacks two.
		measure.Await(t, "the last list is in use", time.Millisecond, func() bool { return int(size.Load()) == len(instances)-2 })
	})
	return int(built.Load())
}
