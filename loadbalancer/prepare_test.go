package loadbalancer

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/rollcall/rollcall/registry"
)

func TestANewListIsReadyBeforeItsFirstCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var built []int
		source := feed{snapshots: make(chan registry.Snapshot, 1)}
		b, err := New(source, Config{Defaults: Settings{Strategy: "noted"}}, Options{Strategies: map[string]Strategy{
			"noted": func(candidates []Candidate) Picker {
				built = append(built, len(candidates))
				return nil
			},
		}})
		if err != nil {
			t.Fatal(err)
		}
		defer b.Close()
		source.snapshots <- registry.NewSnapshot(instancesOf(2)...)
		binding := b.Bind(Protocol{})
		for range 2 { // The first only starts the watch.
			pickAndFinish(context.Background(), t, binding)
		}
		source.snapshots <- registry.NewSnapshot(instancesOf(3)...)
		synctest.Wait()
		if !slices.Equal(built, []int{2, 3}) {
			t.Errorf("pools of %v instances were built, want 2 and 3", built)
		}
	})
}
