package routing_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
)

func TestAMemoNeverChangesTheResult(t *testing.T) {
	p := start(t, "routing: {lanes: {enabled: true}}\nservices: {svc: {hint: {enabled: true}}}")
	instance := rapid.Custom(func(t *rapid.T) *registration.Instance {
		keys, values := rapid.SampledFrom([]string{"version", "hint", "lane"}), rapid.SampledFrom([]string{"a", "b"})
		return &registration.Instance{Service: "svc", Metadata: rapid.MapOf(keys, values).Draw(t, "metadata")}
	})
	check(t, func(t *rapid.T) {
		var route routing.Route
		var up []*registration.Instance
		var memo routing.Memo
		for step := range 20 {
			if step%10 == 0 { // The second route gets the first one's memo.
				ctx := routing.WithSelector(plain, sel(drawDemand(t, "version", "lane").text), sel(drawDemand(t, "version").text))
				var err error
				route, err = p.Route(ctx, call("X-Lane", rapid.SampledFrom([]string{"", "a"}).Draw(t, "lane")))
				must(t, err)
			}
			from := rapid.IntRange(0, len(up)).Draw(t, "from")
			to := rapid.IntRange(from, len(up)).Draw(t, "to")
			up = slices.Concat(up[:from], rapid.SliceOfN(instance, 0, 6).Draw(t, "new"), up[to:])

			want, wantErr := route.Resolve(up)
			got, next, err := route.ResolveAfter(memo, up)
			if memo = next; !reflect.DeepEqual(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("got %v, %v; want %v, %v", got, err, want, wantErr)
			}
		}
	})
}
