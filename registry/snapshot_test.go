package registry

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/registration"
)

func TestAListFollowsAnyEditsAndKeepsUnchangedPointers(t *testing.T) {
	// Short lists repeat IDs often, and long ones are searched before they are indexed.
	checkEdits(t, rapid.SampledFrom([]string{"a", "b", "c", "d", "e", ""}), 0, 6)
	checkEdits(t, rapid.StringMatching("[a-f]{2}"), 30, 40)
}

func checkEdits(t *testing.T, id *rapid.Generator[string], shortest, longest int) {
	shared := []map[string]string{nil, {"v": "1"}, {"v": "1"}, {"v": "2"}}
	instances := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) registration.Instance {
		return registration.Instance{
			ID: id.Draw(t, "id"), Service: "c", Host: "127.0.0.1", Port: rapid.IntRange(1, 2).Draw(t, "port"), Metadata: rapid.SampledFrom(shared).Draw(t, "metadata"),
		}
	}), shortest, longest)
	rapid.Check(t, func(t *rapid.T) {
		var l list
		want := map[string]registration.Instance{}
		for range 10 {
			before, put := l.live, instances.Draw(t, "put")
			if rapid.Bool().Draw(t, "replace") {
				l.replace(put)
				clear(want)
			} else {
				removed := rapid.SliceOfN(id, 0, 4).Draw(t, "removed")
				l.change(put, removed)
				maps.DeleteFunc(want, func(id string, _ registration.Instance) bool { return slices.Contains(removed, id) })
			}
			for _, instance := range slices.Backward(put) { // The first of a repeated ID counts.
				instance.ID = keyOf(instance).id
				want[instance.ID] = instance
			}
			if !slices.EqualFunc(l.live.instances, slices.Sorted(maps.Keys(want)), func(i *registration.Instance, id string) bool { return i.Equal(want[id]) }) {
				t.Fatalf("got %v, want %v", l.live.Instances(), want)
			}
			for _, now := range l.live.instances {
				if at, found := before.find(now.ID); found && before.instances[at].Equal(*now) && before.instances[at] != now {
					t.Fatalf("%s did not change, yet has a new pointer", now.ID)
				}
			}
		}
	})
}
