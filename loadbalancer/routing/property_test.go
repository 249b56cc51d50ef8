package routing_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
)

func check(t *testing.T, property func(*rapid.T)) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		must(t, seed.Set("1"))
	}
	rapid.Check(t, property)
}

var word = rapid.StringOfN(rapid.RuneFrom([]rune("ab")), 1, 3, -1)

// demand is a selector's text together with what it means, worked out without the package.
type demand struct {
	text  string
	holds func(map[string]string) bool
}

func drawDemand(t *rapid.T, keys ...string) demand {
	key, a, b := rapid.SampledFrom(keys).Draw(t, "key"), word.Draw(t, "a"), word.Draw(t, "b")
	return rapid.SampledFrom([]demand{
		{key + "=" + a, func(m map[string]string) bool { return m[key] == a }},
		{key + "!=" + a, func(m map[string]string) bool { return m[key] != a }},
		{key + " in (" + a + "," + b + ")", func(m map[string]string) bool { return m[key] == a || m[key] == b }},
		{key + "=" + a + "*", func(m map[string]string) bool { return strings.HasPrefix(m[key], a) }},
		{key + "=*" + a, func(m map[string]string) bool { return strings.HasSuffix(m[key], a) }},
		{key + "=a*" + a, func(m map[string]string) bool {
			return strings.HasPrefix(m[key], "a") && strings.HasSuffix(m[key][1:], a)
		}},
		{key, func(m map[string]string) bool { return m[key] != "" }},
		{"!" + key, func(m map[string]string) bool { return m[key] == "" }},
	}).Draw(t, "demand")
}

func drawBoth(t *rapid.T, keys ...string) demand {
	a, b := drawDemand(t, keys...), drawDemand(t, keys...)
	return demand{a.text + "," + b.text, func(m map[string]string) bool { return a.holds(m) && b.holds(m) }}
}

func TestNoResolveBreaksItsSelectorOrLane(t *testing.T) {
	p := start(t, "routing: {lanes: {enabled: true}, nepxion: {enabled: true, version_failover: true}}\nservices: {svc: {hint: {enabled: true}}}")
	check(t, func(t *rapid.T) {
		var up []*registration.Instance
		for _, m := range rapid.SliceOfN(rapid.MapOf(rapid.SampledFrom([]string{"version", "zone", "hint", "lane"}), word), 1, 30).Draw(t, "up") {
			up = append(up, &registration.Instance{Service: "svc", Metadata: m})
		}
		first, second := drawBoth(t, "version", "zone"), drawBoth(t, "version", "zone")
		lane := rapid.SampledFrom([]string{"", "a"}).Draw(t, "lane")
		route, err := p.Route(routing.WithSelector(plain, sel(first.text), sel(second.text)),
			call("X-Lane", lane, "X-SC-LB-Hint", word.Draw(t, "hint"), "n-d-version", word.Draw(t, "version")))
		must(t, err)
		allowed := func(d demand) func(*registration.Instance) bool {
			return func(i *registration.Instance) bool {
				return d.holds(i.Metadata) && (i.Metadata["lane"] == "" || i.Metadata["lane"] == lane)
			}
		}
		tiers, err := route.Resolve(up)
		same(t, errors.Is(err, routing.ErrNoMatch), !slices.ContainsFunc(up, allowed(first)) && !slices.ContainsFunc(up, allowed(second)))
		for rank, tier := range tiers {
			all := func(d demand) bool {
				return !slices.ContainsFunc(tier.Members, func(i int) bool { return !allowed(d)(up[i]) })
			}
			mustBeFirst := rank == 0 && slices.ContainsFunc(up, allowed(first))
			same(t, len(tier.Members) > 0 && slices.IsSorted(tier.Members) && (all(first) || !mustBeFirst && all(second)), true)
		}
		explanation, _ := route.Explain(up)
		same(t, reflect.DeepEqual(explanation.Tiers, tiers), true)
	})
}

func TestTheIndexFindsTheFirstMatchingRule(t *testing.T) {
	p := start(t, "")
	check(t, func(t *rapid.T) {
		names := strings.Fields("A B C D E F G H I J K L")[:rapid.SampledFrom([]int{2, 12}).Draw(t, "names")]
		var demands []demand
		var rules []routing.Rule
		for i := range rapid.IntRange(1, 60).Draw(t, "rules") {
			demands = append(demands, drawBoth(t, names...))
			rules = append(rules, routing.Rule{Match: routing.Match{Header: sel(demands[i].text)}, Target: routing.Target{Lane: fmt.Sprint(i)}})
		}
		must(t, p.SetRules("svc", rules...))
		for range 20 {
			values, h := rapid.MapOf(rapid.SampledFrom(names), word).Draw(t, "headers"), header()
			for name, value := range values {
				h.Set(name, value)
			}
			want := ""
			if at := slices.IndexFunc(demands, func(d demand) bool { return d.holds(values) }); at >= 0 {
				want = fmt.Sprint(at)
			}
			same(t, p.sent(plain, t, h).Get("X-Lane"), want)
		}
	})
}

func splitBy(percents ...float64) routing.Rule {
	rule := routing.Rule{Sticky: routing.Sticky{Header: "X-User", Cookie: "user", Query: "user"}}
	for i, percent := range percents {
		rule.Split = append(rule.Split, routing.Share{Percent: percent, Target: toVersion(i + 1).Target})
	}
	return rule
}

func splitting(t *testing.T, rule routing.Rule) process {
	p := start(t, "")
	must(t, p.SetRules("svc", rule))
	return p
}

func TestASplitIsExactWhateverTheInstanceCount(t *testing.T) {
	p := start(t, "")
	check(t, func(t *rapid.T) {
		a := rapid.IntRange(0, 100).Draw(t, "a")
		b := rapid.IntRange(0, 100-a).Draw(t, "b")
		must(t, p.SetRules("svc"))
		must(t, p.SetRules("svc", splitBy(float64(a), float64(b), float64(100-a-b))))
		var lines []string
		for _, line := range []string{"1 v=1", "2 v=2", "3 v=3"} {
			lines = append(lines, slices.Repeat([]string{line}, rapid.IntRange(1, 20).Draw(t, "count"))...)
		}
		up := fleet(lines...)
		for range 2 {
			var counts [3]int
			for range 100 {
				counts[p.reach(plain, call(), up)[0]-'1']++
			}
			same(t, counts, [3]int{a, b, 100 - a - b})
		}
	})
}

func TestASplitHasNoRhythm(t *testing.T) {
	p := splitting(t, splitBy(50, 50))
	var second int
	for i := range 4000 {
		if side := p.reach(plain, call(), versions); i%2 == 0 && side == "2" {
			second++
		}
	}
	if second < 800 || second > 1200 {
		t.Fatalf("%d of 2000 even calls took the second side", second)
	}
}

func TestRaisingAShareMovesNobodyBack(t *testing.T) {
	before, after := start(t, ""), start(t, "")
	check(t, func(t *rapid.T) {
		percents := []float64{30, 30, 30}
		raised, lowered := rapid.IntRange(0, 2).Draw(t, "raised"), rapid.IntRange(1, 2).Draw(t, "lowered")
		percents[raised] += 10
		must(t, before.SetRules("svc", splitBy(percents...)))
		by := float64(rapid.IntRange(1, 30).Draw(t, "by"))
		percents[raised] += by
		percents[(raised+lowered)%3] -= by
		rule := splitBy(percents...)
		rule.Split = rapid.Permutation(rule.Split).Draw(t, "order")
		must(t, after.SetRules("svc", rule))
		for _, user := range rapid.SliceOfN(rapid.StringN(1, 20, -1), 50, 50).Draw(t, "users") {
			ctx := routing.WithSplitKey(plain, user)
			if side := before.reach(ctx, call(), versions); side == fmt.Sprint(raised+1) {
				same(t, after.reach(ctx, call(), versions), side)
			}
		}
	})
}

func TestTenToTwentyPercentOfUsers(t *testing.T) {
	ten, twenty := splitting(t, splitBy(90, 10)), splitting(t, splitBy(80, 20))
	moves := map[string]float64{}
	for i := range 20000 {
		c := call("X-User", fmt.Sprint(i))
		moves[ten.reach(plain, c, versions)+twenty.reach(plain, c, versions)] += 100.0 / 20000
	}
	if moves["21"] != 0 || math.Abs(moves["22"]-10) > 0.7 || math.Abs(moves["12"]-10) > 0.7 {
		t.Fatalf("percent of users by side before and after: %v", moves)
	}
}

// The sides are pinned, since a fleet runs several releases at once.
func TestAUserGetsTheSameSideInEveryProcess(t *testing.T) {
	for _, sideOf := range []func(p process, user string) string{
		func(p process, user string) string {
			return p.reach(routing.WithSplitKey(plain, user), call("X-User", "other"), versions)
		},
		func(p process, user string) string { return p.reach(plain, grpcCall("X-User", user), versions) },
		func(p process, user string) string { return p.reach(plain, call("Cookie", "user="+user), versions) },
		func(p process, user string) string {
			return p.reach(plain, routing.Call{Service: "svc", RawQuery: "user=" + user}, versions)
		},
	} {
		p, sides := splitting(t, splitBy(50, 30, 20)), ""
		for i := range 40 {
			sides += sideOf(p, fmt.Sprint("user-", i))
		}
		same(t, sides, "3112113122211112111123131323133111131113")
	}
}
