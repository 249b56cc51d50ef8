package cost

import (
	"context"
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/go-kratos/kratos/v2/selector"
	"github.com/go-kratos/kratos/v2/selector/filter"
	"github.com/go-kratos/kratos/v2/selector/p2c"
	"github.com/go-kratos/kratos/v2/selector/random"
	"github.com/go-kratos/kratos/v2/selector/wrr"
	"google.golang.org/grpc/balancer"

	"github.com/rollcall/rollcall/bench/internal/fleet"
	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
)

var sizes = []int{3, 1000, 10_000}

// picker is one row of a table of picks.
type picker struct {
	name string
	// rival says that the target is set against this row.
	rival bool
	start func(t *testing.T, instances []registration.Instance) (pick func())
}

func rollcallPicker(ctx context.Context, name string) picker {
	return picker{name: name, start: func(t *testing.T, instances []registration.Instance) func() {
		binding := fleet.Feed(t, instances).Bind(fleet.Probed)
		return func() { fleet.Pick(ctx, t, binding, fleet.Service) }
	}}
}

func kratosPicker(name string, rival bool, builder selector.Builder, options ...selector.SelectOption) picker {
	return picker{name, rival, func(t *testing.T, instances []registration.Instance) func() {
		s := applyKratos(builder.Build(), kratosInstances(instances))
		return func() { pickKratos(context.Background(), t, s, options...) }
	}}
}

func picks(t *testing.T) {
	worst, allocs := comparePicks(t, "One pick with its completion",
		rollcallPicker(context.Background(), "Rollcall"),
		picker{"go-zero p2c", true, func(t *testing.T, instances []registration.Instance) func() {
			p := goZeroBuilder().Build(goZeroConns(instances))
			return func() { pickGoZero(t, p) }
		}},
		kratosPicker("Kratos p2c", true, p2c.NewBuilder()),
		kratosPicker("Kratos weighted round robin (its default; blind to latency)", false, wrr.NewBuilder()),
		picker{"go-kit round robin (no weights, latency or completion)", false, func(t *testing.T, instances []registration.Instance) func() {
			feed := newKitFeed(t, instances, nopEndpoint)
			return func() { feed.pick(t) }
		}},
	)
	pickTarget(slices.Min(worst), allocs)
}

func pickTarget(lead, allocs float64) {
	measure.Target("twice as fast as the best peer that heeds latency, with no allocation", lead >= 2 && allocs < 0.01,
		"%.1f times in the worst column", lead)
}

func routedPicks(t *testing.T) {
	byVersion := selector.WithNodeFilter(filter.Version("v1"))
	leads, _ := comparePicks(t, "The same, routed to the half that is of one version",
		rollcallPicker(routing.WithSelector(context.Background(), routing.Equal("version", "v1")), "Rollcall"),
		kratosPicker("Kratos random, with its filter", true, random.NewBuilder(), byVersion),
		kratosPicker("Kratos p2c, with its filter", true, p2c.NewBuilder(), byVersion),
		kratosPicker("Kratos weighted round robin, with its filter", true, wrr.NewBuilder(), byVersion),
	)
	lead := leads[slices.Index(sizes, 1000)]
	measure.Target("100 times as fast as Kratos at 1,000 instances", lead >= 100, "%.0f times", lead)
}

// comparePicks prints a table. It returns how many times as fast as its best rival the
// first row is in each column, and the most that it allocates.
func comparePicks(t *testing.T, title string, pickers ...picker) (leads []float64, allocs float64) {
	head := []string{"Instances"}
	var columns [][]measure.Cost
	for _, workers := range []int{1, runtime.GOMAXPROCS(0)} {
		for _, size := range sizes {
			name := measure.Count(size)
			if workers > 1 {
				name += ", parallel"
			}
			head = append(head, name)
			t.Run(name, func(t *testing.T) {
				var loops []measure.Loop
				for _, p := range pickers {
					loops = append(loops, measure.Parallel(workers, p.start(t, fleet.Instances(size))))
				}
				columns = append(columns, measure.Compare(sample, loops...))
			})
		}
	}
	return printPicks(title, head, pickers, columns)
}

func printPicks(title string, head []string, pickers []picker, columns [][]measure.Cost) (leads []float64, allocs float64) {
	measure.Table(title, append(head, "Allocations")...)
	leads = slices.Repeat([]float64{math.Inf(1)}, len(columns))
	for row, p := range pickers {
		cells, most := []string{p.name}, 0.0
		for at, column := range columns {
			cells, most = append(cells, measure.Time(column[row].Nanos)), max(most, column[row].Allocs)
			if p.rival {
				leads[at] = min(leads[at], column[row].Nanos/column[0].Nanos)
			}
		}
		if row == 0 {
			allocs = most
		}
		measure.Row(append(cells, measure.Count(most))...)
	}
	return leads, allocs
}

// Calls that take time are made in waves: all begin, wait, and end. The wait is not counted.
const (
	waveSize    = 20_000
	waveLatency = 20 * time.Millisecond
)

// waves returns a loop whose operation is a whole wave. begin keeps the call in a slot for end.
func waves[T any](begin, end func(slot *T)) measure.Loop {
	calls := make([]T, waveSize)
	each := func(do func(*T)) time.Duration {
		began := time.Now()
		for i := range calls {
			do(&calls[i])
		}
		return time.Since(began)
	}
	return func(n int) (took time.Duration) {
		for range n {
			took += each(begin)
			time.Sleep(waveLatency)
			took += each(end)
		}
		return took
	}
}

func slowPicks(t *testing.T) {
	ctx, head := context.Background(), []string{"Instances"}
	var columns [][]measure.Cost
	for _, size := range sizes {
		head = append(head, measure.Count(size))
		t.Run(measure.Count(size), func(t *testing.T) {
			binding := fleet.Feed(t, fleet.Instances(size)).Bind(fleet.Probed)
			goZero := goZeroBuilder().Build(goZeroConns(fleet.Instances(size)))
			kratos := applyKratos(p2c.New(), kratosInstances(fleet.Instances(size)))
			costs := measure.Compare(3*sample,
				waves(func(attempt *loadbalancer.Attempt) {
					var err error
					*attempt, err = binding.Pick(ctx, loadbalancer.Call{Call: routing.Call{Service: fleet.Service}})
					measure.Must(t, err)
				}, func(attempt *loadbalancer.Attempt) {
					attempt.Report(loadbalancer.Result{})
					attempt.Done()
				}),
				waves(func(done *func(balancer.DoneInfo)) {
					picked, err := goZero.Pick(balancer.PickInfo{})
					measure.Must(t, err)
					*done = picked.Done
				}, func(done *func(balancer.DoneInfo)) { (*done)(balancer.DoneInfo{}) }),
				waves(func(done *selector.DoneFunc) {
					var err error
					_, *done, err = kratos.Select(ctx)
					measure.Must(t, err)
				}, func(done *selector.DoneFunc) { (*done)(ctx, selector.DoneInfo{}) }),
			)
			for i, wave := range costs {
				costs[i] = measure.Cost{Nanos: wave.Nanos / waveSize, Allocs: wave.Allocs / waveSize}
			}
			columns = append(columns, costs)
		})
	}
	rows := []picker{{name: "Rollcall"}, {name: "go-zero p2c", rival: true}, {name: "Kratos p2c", rival: true}}
	leads, allocs := printPicks("The same, with instances that answer in 20 ms", head, rows, columns)
	pickTarget(slices.Min(leads), allocs)
}
