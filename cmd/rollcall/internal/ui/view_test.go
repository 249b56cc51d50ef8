package ui

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/roster"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func instance(id string, metadata ...string) registration.Instance {
	i := registration.Instance{ID: id, Service: "orders", Host: "h-" + id, Port: 80, Metadata: map[string]string{}}
	for pair := range slices.Chunk(metadata, 2) {
		i.Metadata[pair[0]] = pair[1]
	}
	return i
}

// fleetAfter returns a fleet whose one service has had these lists.
func fleetAfter(lists ...[]registration.Instance) *fleet {
	f, current := newFleet(""), &service{name: "orders"}
	for _, list := range lists {
		next, events := current.next(registry.NewSnapshot(list...), current.listed)
		f.put(next, events)
		current = next
	}
	return f
}

func viewOf(t testing.TB, f *fleet, rawQuery string) view {
	t.Helper()
	parameters, _ := url.ParseQuery(rawQuery)
	q, err := parseQuery(parameters)
	if err != nil {
		t.Fatal(err)
	}
	return f.state().view(q)
}

func TestSearch(t *testing.T) {
	down := instance("c", "version", "1.1", "zone", "west", "team", "Blue Sky")
	down.Status = registration.StatusDown
	f := fleetAfter([]registration.Instance{instance("a", "version", "1.10", "zone", "east"), instance("b", "version", "1.1"), down})
	for query, want := range map[string]string{
		"": "cab", "q=ORD": "cab", "q=h-b:80": "b", "q=sky+blue": "c", "q=sky+east": "", "q=version%3D1.1": "cb", "q=zone%3D": "b",
		"status=DOWN": "c", "version=1.1&zone=": "b", "service=other": "", "page=7": "cab",
	} {
		got := ""
		for _, row := range viewOf(t, f, query).Instances {
			got += row.ID
		}
		if got != want {
			t.Errorf("%q lists %q, want %q", query, got, want)
		}
	}
}

func TestTimelineSaysWhatChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out, heavy := instance("b"), instance("d", "version", "2")
		out.Status, heavy.Weight = registration.StatusOutOfService, registration.WeightOf(2.5)
		f := fleetAfter(
			[]registration.Instance{instance("a"), instance("b"), instance("d", "version", "1"), instance("e"), instance("f")},
			[]registration.Instance{out, instance("c"), heavy, instance("e")})
		var got []string
		for _, b := range viewOf(t, f, "").Timeline {
			got = append(got, fmt.Sprint(b.Kind, " ", b.Count, b.Examples))
		}
		want := []string{"left 2 [h-f:80 h-a:80]", "changed 1 [h-d:80  weight 1 → 2.5, version 1 → 2]", "joined 1 [h-c:80]", "OUT_OF_SERVICE 1 [h-b:80]"}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestSecretsAreNeitherShownNorFound(t *testing.T) {
	with := func(secret string) []registration.Instance {
		return []registration.Instance{instance("a", "user.password", secret, "API_KEY", secret,
			"db", "mysql://app:"+secret+"@db/x", "jdbc", "jdbc:mysql://db/x?password="+secret+"&ssl=1")}
	}
	f := fleetAfter(nil, with("hunter1"), with("hunter2"))
	shown, _ := json.Marshal(viewOf(t, f, ""))
	if strings.Contains(string(shown), "hunter") || !strings.Contains(string(shown), "mysql://(secret)@db/x") {
		t.Errorf("the page gets %s", shown)
	}
	for _, query := range []string{"q=hunter", "q=user.password%3Dhunter2"} {
		if v := viewOf(t, f, query); v.Matching+len(v.Timeline) > 0 {
			t.Errorf("%s finds the secret", query)
		}
	}
}

func TestViewAndHistoryAreBounded(t *testing.T) {
	var many []registration.Instance
	for n := range 5000 {
		many = append(many, instance(fmt.Sprint(n), "version", fmt.Sprint(n), "zone", fmt.Sprint(n)))
	}
	f := fleetAfter(nil, many, nil, many, nil, many, nil, many, nil, many)
	v := viewOf(t, f, "service=orders&page=99")
	if len(v.Instances) != pageSize || v.Matching != 5000 || len(v.Grid.Cells) != maxAxis || v.Grid.Omitted != 5000-maxAxis {
		t.Errorf("%d of %d instances, %d versions, %d omitted", len(v.Instances), v.Matching, len(v.Grid.Cells), v.Grid.Omitted)
	}
	if len(f.events) != maxEvents {
		t.Errorf("%d events are held", len(f.events))
	}
}

func TestServicesComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := registry.New(memory.NewStore().Driver(), registry.Options{})
		defer r.Close(context.Background())
		f := newFleet("")
		go f.follow(t.Context(), r)
		after := func(err error, wait time.Duration, wantServices, wantBursts int) {
			t.Helper()
			time.Sleep(wait)
			if v := viewOf(t, f, ""); err != nil || len(v.Services) != wantServices || len(v.Timeline) != wantBursts {
				t.Fatalf("%v, %+v", err, v)
			}
		}
		after(nil, time.Second, 0, 0)
		after(r.Register(t.Context(), instance("a")), roster.ListEvery, 1, 1)
		after(r.Deregister(t.Context(), instance("a")), roster.KeepEmpty/2, 1, 2)
		after(nil, roster.KeepEmpty, 0, 2)
	})
}
