package cost

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	kratosregistry "github.com/go-kratos/kratos/v2/registry"
	"github.com/go-kratos/kratos/v2/selector"
	"github.com/go-kratos/kratos/v2/selector/p2c"
	"github.com/go-kratos/kratos/v2/selector/random"
	"github.com/go-kratos/kratos/v2/selector/wrr"
	"google.golang.org/grpc/balancer/base"

	"github.com/rollcall/rollcall/bench/internal/fleet"
	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

const (
	largeFleet = 10_000
	changed    = largeFleet / 2
)

// toggle returns a loop that takes turns between an instance's leaving and its return.
func toggle[T any](without, with T, apply func(T)) measure.Loop {
	apply(with)
	return measure.Serial(func() {
		apply(without)
		with, without = without, with
	})
}

// change times each library from a decoded change to the end of its first pick from the new list.
func change(t *testing.T) {
	ctx, all := context.Background(), fleet.Instances(largeFleet)
	rest := slices.Delete(slices.Clone(all), changed, changed+1)
	kratos := func(s selector.Selector) measure.Loop {
		with := kratosInstances(all)
		return toggle(slices.Delete(slices.Clone(with), changed, changed+1), with, func(list []*kratosregistry.ServiceInstance) { pickKratos(ctx, t, applyKratos(s, list)) })
	}
	goZero, kit := goZeroBuilder(), newKitFeed(t, rest, nopEndpoint)
	event := func(sink registry.Sink, listed bool) {
		if listed {
			sink.Change(all[changed:changed+1], nil)
		} else {
			sink.Change(nil, []string{all[changed].ID})
		}
	}
	wholeList := func(arrange func([]registration.Instance) []registration.Instance) measure.Loop {
		lists := map[bool][]registration.Instance{true: arrange(all), false: arrange(rest)}
		return rollcallChange(t, all, func(sink registry.Sink, listed bool) { sink.Replace(lists[listed]) })
	}

	const ownRows = 4
	names := []string{
		"Rollcall, told of the change", "Rollcall, given the whole list in order of ID",
		"Rollcall, given it in no order", "Rollcall, given it in no order and with new copies of the metadata",
		"Kratos random", "Kratos weighted round robin", "Kratos p2c", "go-kit", "go-zero p2c (its picker alone)",
	}
	costs := measure.Compare(4*sample,
		rollcallChange(t, all, event), wholeList(byID), wholeList(shuffled), wholeList(decodedAnew),
		kratos(random.New()), kratos(wrr.New()), kratos(p2c.New()),
		toggle(slices.Sorted(slices.Values(addresses(rest))), slices.Sorted(slices.Values(addresses(all))), func(addrs []string) {
			kit.apply(addrs)
			kit.pick(t)
		}),
		toggle(goZeroConns(rest), goZeroConns(all), func(conns base.PickerBuildInfo) { pickGoZero(t, goZero.Build(conns)) }),
	)
	measure.Table("One instance joins or leaves 10,000", "", "Until the first pick from the new list", "Allocations")
	best := math.Inf(1)
	for row, cost := range costs {
		measure.Row(names[row], measure.Time(cost.Nanos), measure.Count(cost.Allocs))
		if row >= ownRows {
			best = min(best, cost.Nanos)
		}
	}
	lead := func(row int) float64 { return best / costs[row].Nanos }
	measure.Target("twice as fast as the best peer", min(lead(0), lead(1), lead(2), lead(3)) >= 2,
		"%.1f, %.1f, %.1f and %.1f times in Rollcall's rows", lead(0), lead(1), lead(2), lead(3))
}

func shuffled(instances []registration.Instance) []registration.Instance {
	instances = slices.Clone(instances)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(instances), func(i, j int) { instances[i], instances[j] = instances[j], instances[i] })
	return instances
}

func decodedAnew(instances []registration.Instance) []registration.Instance {
	instances = shuffled(instances)
	for i := range instances {
		instances[i] = instances[i].Clone()
	}
	return instances
}

func byID(instances []registration.Instance) []registration.Instance {
	return slices.SortedFunc(slices.Values(instances), func(a, b registration.Instance) int { return strings.Compare(a.ID, b.ID) })
}

// rollcallChange goes the whole way from a driver, through the shared watch and its goroutine.
// Its calls prefer the instance that comes and goes, and so show when the new list is in use.
func rollcallChange(t *testing.T, all []registration.Instance, tell func(sink registry.Sink, listed bool)) measure.Loop {
	fed := fleet.Feed(t, all)
	binding, id := fed.Bind(fleet.Probed), all[changed].ID
	ctx := routing.WithPreferredInstance(context.Background(), id)
	return toggle(false, true, func(listed bool) {
		tell(fed.Sink, listed)
		spinUntil(func() bool { return (fleet.Pick(ctx, t, binding, fleet.Service).Instance().ID == id) == listed })
	})
}

func spinUntil(done func() bool) {
	for !done() {
		runtime.Gosched()
	}
}

func heap(t *testing.T) {
	measure.Table("Heap for 10,000 instances with 8 metadata keys", "", "Heap")
	of := func(p picker) (mb float64) {
		t.Run(p.name, func(t *testing.T) {
			before := measure.Heap()
			pick := p.start(t, fleet.Instances(largeFleet))
			pick()
			mb = measure.Heap() - before
			runtime.KeepAlive(pick)
		})
		measure.Row(p.name, fmt.Sprintf("%.1f MB", mb))
		return mb
	}
	of(kratosPicker("Kratos weighted round robin", false, wrr.NewBuilder()))
	of(kratosPicker("Kratos p2c", false, p2c.NewBuilder()))
	own := of(rollcallPicker(context.Background(), "Rollcall"))
	measure.Target("at most 20 MB", own <= 20, "%.1f MB", own)
}
