package loadbalancer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
)

func TestObserverSeesEachAttemptAndCall(t *testing.T) {
	var events []string
	f := start(t, loadbalancer.Config{Defaults: loadbalancer.Settings{Strategy: "first"}}, loadbalancer.Options{
		Strategies: map[string]loadbalancer.Strategy{"first": firstCandidate},
		Observer: loadbalancer.Observer{
			Attempt: func(_ context.Context, e loadbalancer.AttemptEvent) {
				events = append(events, fmt.Sprint(e.Number, " ", e.Endpoint.Instance().ID, " ", e.Outcome))
			},
			Call: func(_ context.Context, e loadbalancer.CallEvent) {
				events = append(events, fmt.Sprint(e.Protocol, " ", e.Service, " ", e.Attempts, " ", e.Outcome))
			},
		},
	}, refusing(t, "a"), serve(t, "b", says("ok")))
	mustGet(t, f.Client(), "http://inventory/")
	_, _ = get(f.Client(), "http://unknown/")
	if want := []string{"1 a unreachable", "2 b answered", "http inventory 2 answered", "http unknown 0 unsent"}; !reflect.DeepEqual(events, want) {
		t.Errorf("events = %q", events)
	}
}

func TestInspectShowsRecentShares(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startWith(t, loadbalancer.Settings{}, named("a"), named("b"))
		f.count(1000, nil)
		time.Sleep(time.Minute)
		f.count(20, failing(loadbalancer.Unavailable, "a"))
		if a := f.view("a"); a.Share != 0.25 || a.Reason != "5 failures in a row, the last: unavailable" || !a.NextTrial.After(a.EjectedSince) {
			t.Errorf("view = %+v", a)
		}
		var decoded []loadbalancer.ServiceView
		text, err := json.Marshal(f.Inspect())
		if err = errors.Join(err, json.Unmarshal(text, &decoded)); err != nil || decoded[0].Instances[0].State != loadbalancer.Failing {
			t.Errorf("%s: %v", text, err)
		}
	})
}

func TestExplain(t *testing.T) {
	bubble(t, func(t *testing.T) {
		side := func(percent float64, version string) routing.Share {
			return routing.Share{Percent: percent, Target: routing.Target{Selector: routing.Equal("v", version)}}
		}
		f := start(t, loadbalancer.Config{Services: map[string]loadbalancer.ServiceConfig{service: {
			Routing: routing.ServiceConfig{Rules: []routing.Rule{{Split: []routing.Share{side(80, "1"), side(15, "2"), side(5, "3")}}}},
		}}}, loadbalancer.Options{Self: named("self", "zone=a")},
			named("a", "v=1", "zone=a"), named("b", "v=1", "zone=a"), named("dead", "v=1"), named("far", "v=1", "zone=b"), named("new", "v=2"), weighted("zero", 0))
		f.pick(routing.WithSelector(preferring("dead"), routing.Any()), failing(loadbalancer.Unreachable, "dead"))

		explanation, err := f.binding.Explain(t.Context(), read)
		if err != nil || len(explanation.Routes) != 3 {
			t.Fatalf("%+v, %v", explanation, err)
		}
		var got []string
		for _, step := range explanation.Routes[0].Steps {
			for _, removal := range step.Removed {
				got = append(got, step.Name+": "+removal.Instance+" "+removal.Why)
			}
		}
		for _, share := range explanation.Shares {
			got = append(got, fmt.Sprintf("%s %.2f", share.Instance, share.Share))
		}
		want := []string{
			"list: zero weight 0", "selector: new has v 2", "health: dead is down: unreachable", `zone: far has zone "b"`,
			"a 0.40", "b 0.40", "new 0.15",
		}
		if !reflect.DeepEqual(got, want) || !strings.Contains(explanation.Routes[2].Error, "v=3") {
			t.Errorf("got %q, and the last route's error is %q", got, explanation.Routes[2].Error)
		}
	})
}
