package routing

import (
	"slices"

	"github.com/rollcall/rollcall/registration"
)

// Memo holds what a route's selectors and lane made of a list, so that [Route.ResolveAfter]
// need not ask again about instances that have not changed. The zero value holds nothing.
type Memo struct {
	route Route
	up    []*registration.Instance
	all   []int   // 0, 1, 2 and so on, at least as many as up has
	kept  [][]int // by stage, in the order in which they ran
}

// ResolveAfter is [Route.Resolve] with the memo from an earlier list, and returns the memo for
// this one. An instance at the same pointer in both lists must not have been modified.
func (r Route) ResolveAfter(last Memo, up []*registration.Instance) ([]Tier, Memo, error) {
	if last.route != r {
		last = Memo{}
	}
	res := resolver{route: r, up: up, last: last, memo: Memo{route: r, up: up}}
	shorter := min(len(up), len(last.up))
	for res.head < shorter && up[res.head] == last.up[res.head] {
		res.head++
	}
	for res.head+res.tail < shorter && up[len(up)-1-res.tail] == last.up[len(last.up)-1-res.tail] {
		res.tail++
	}
	tiers, err := res.run()
	return tiers, res.memo, err
}

// everyone returns the index of each instance.
func (res *resolver) everyone() []int {
	all, count := res.last.all, len(res.up)
	if len(all) < count || len(all) > 2*count {
		all = make([]int, count+count/8) // with room for some to join
		for i := range all {
			all[i] = i
		}
	}
	res.memo.all = all
	return all[:count:count]
}

// keepAsBefore is keep for a stage that runs for every list, and whose verdict on an instance
// depends on no other. The unchanged ends of the list then fare as they did last time.
func (res *resolver) keepAsBefore(members []int, f filter) []int {
	kept := members
	if stage := len(res.memo.kept); stage >= len(res.last.kept) {
		kept = res.keep(members, f)
	} else {
		was := res.last.kept[stage]
		head, tail := between(was, 0, res.head), between(was, len(res.last.up)-res.tail, len(res.last.up))
		changed := res.passing(between(members, res.head, len(res.up)-res.tail), f)
		if len(head)+len(changed)+len(tail) < len(members) {
			kept = slices.Concat(head, changed, tail)
			for i := len(head) + len(changed); i < len(kept); i++ {
				kept[i] += len(res.up) - len(res.last.up)
			}
			res.applied = append(res.applied, f)
		}
	}
	res.memo.kept = append(res.memo.kept, kept)
	return kept
}

// between returns the members from one index up to another.
func between(members []int, from, to int) []int {
	first, _ := slices.BinarySearch(members, from)
	end, _ := slices.BinarySearch(members, to)
	return members[first:end]
}
