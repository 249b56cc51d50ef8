package ui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The kinds of event, besides a new status, whose kind is the status.
const (
	kindJoined    = "joined"
	kindLeft      = "left"
	kindChanged   = "changed"
	kindOutage    = "outage"
	kindRecovered = "recovered"
)

const (
	burstWindow = 10 * time.Second
	maxBursts   = 100
	maxExamples = 3
)

type event struct {
	at     time.Time
	kind   string
	entry  *entry // nil if it is about the registry
	detail string
}

// burst is like changes to one service at about one time, so that a deploy is a few lines.
type burst struct {
	Key      string    `json:"key"`
	At       time.Time `json:"at"`
	Kind     string    `json:"kind"`
	Service  string    `json:"service"`
	Count    int       `json:"count"`
	Examples []string  `json:"examples"`
}

func changeOf(old, next *entry) event {
	was, is := old.source, next.source
	e := event{kind: kindChanged, entry: next}
	if was.Status != is.Status {
		e.kind = is.Status.String()
	}
	var changes []string
	note := func(what, from, to string) {
		if from != to {
			changes = append(changes, fmt.Sprintf("%.60s %.60s → %.60s", what, cmp.Or(from, "none"), cmp.Or(to, "none")))
		}
	}
	note("address", was.URI().String(), is.URI().String())
	note("weight", was.Weight.String(), is.Weight.String())
	note("ports", fmt.Sprint(was.Ports)[len("map"):], fmt.Sprint(is.Ports)[len("map"):])
	keys := slices.AppendSeq(slices.Collect(maps.Keys(old.metadata)), maps.Keys(next.metadata))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		note(key, old.metadata[key], next.metadata[key])
	}
	if len(changes) > maxExamples {
		changes = append(changes[:maxExamples], fmt.Sprintf("and %d more", len(changes)-maxExamples))
	}
	e.detail = strings.Join(changes, ", ")
	return e
}

func (e event) example() string {
	if e.entry == nil {
		return e.detail
	}
	return strings.TrimSpace(fmt.Sprintf("%s  %s", e.entry.source.Addr(), cmp.Or(e.detail, fmt.Sprintf("%.60s", e.entry.version))))
}

// timeline returns the latest bursts that the query matches, newest first.
func timeline(events []event, q query) []*burst {
	type burstKey struct {
		window        int64
		service, kind string
	}
	bursts, open := []*burst{}, map[burstKey]*burst{}
	for _, e := range slices.Backward(events) {
		key := burstKey{window: e.at.UnixNano(), kind: e.kind}
		if e.entry != nil {
			if !q.selects(e.entry.service) || !q.finds(e.entry) {
				continue
			}
			key.window, key.service = e.at.Truncate(burstWindow).UnixNano(), e.entry.service
		}
		b := open[key]
		if b == nil {
			if len(bursts) == maxBursts {
				continue
			}
			b = &burst{Key: fmt.Sprint(key), At: e.at, Kind: e.kind, Service: key.service}
			open[key], bursts = b, append(bursts, b)
		}
		if b.Count++; b.Count <= maxExamples {
			b.Examples = append(b.Examples, e.example())
		}
	}
	return bursts
}
