package main

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/cmd/rollcall/internal/term"
	"github.com/rollcall/rollcall/internal/masked"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// change is one line of watch.
type change struct {
	Time     time.Time              `json:"time"`
	Event    string                 `json:"event"`
	Service  string                 `json:"service"`
	Instance *registration.Instance `json:"instance,omitempty"`
	Before   *registration.Instance `json:"before,omitempty"`
	Error    string                 `json:"error,omitempty"`
}

func changesBetween(before, after registry.Snapshot) (changes []change) {
	if after.Err != nil && before.Err == nil {
		changes = append(changes, change{Event: "stale", Error: masked.URLs(after.Err.Error())})
	} else if after.Err == nil && before.Err != nil {
		changes = append(changes, change{Event: "recovered"})
	}
	arrival := "added"
	if !before.Listed() {
		arrival = "listed"
	}
	// Both are in order of ID.
	for old, now := before.Shared(), after.Shared(); len(old)+len(now) > 0; {
		switch {
		case len(now) == 0 || len(old) > 0 && old[0].ID < now[0].ID:
			changes, old = append(changes, change{Event: "removed", Instance: old[0]}), old[1:]
		case len(old) == 0 || now[0].ID < old[0].ID:
			changes, now = append(changes, change{Event: arrival, Instance: now[0]}), now[1:]
		default:
			if old[0] != now[0] && !old[0].Equal(*now[0]) {
				changes = append(changes, change{Event: "changed", Instance: now[0], Before: old[0]})
			}
			old, now = old[1:], now[1:]
		}
	}
	return changes
}

func (a *app) printChanges(service string, before, after registry.Snapshot) error {
	out, now := bufio.NewWriter(a.out), time.Now()
	for _, c := range changesBetween(before, after) {
		c.Time, c.Service = now, service
		for _, instance := range []**registration.Instance{&c.Instance, &c.Before} {
			if *instance != nil {
				*instance = new(a.shown(**instance))
			}
		}
		if !a.json {
			term.Printf(out, "%s  %-9s  %s  %s", now.Format("15:04:05.000"), c.Event, service, c.detail())
		} else if err := term.JSON(out, c); err != nil {
			return err
		}
	}
	return out.Flush()
}

func (c change) detail() string {
	switch {
	case c.Error != "":
		return "callers keep the last list: " + c.Error
	case c.Instance == nil:
		return "the registry answers again"
	case c.Before == nil:
		i := *c.Instance
		return strings.TrimSpace(fmt.Sprintf("%s  %s  %s  weight %s  %s", i.ID, addressOf(i), i.Status, i.Weight, metadataOf(i)))
	}
	var parts []string
	compare := func(name, old, now string) {
		if old != now {
			parts = append(parts, fmt.Sprintf("%s %s -> %s", name, word(old), word(now)))
		}
	}
	compare("status", c.Before.Status.String(), c.Instance.Status.String())
	compare("address", addressOf(*c.Before), addressOf(*c.Instance))
	compare("weight", c.Before.Weight.String(), c.Instance.Weight.String())
	keys := maps.Clone(c.Before.Metadata)
	maps.Copy(keys, c.Instance.Metadata)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		compare(word(key), c.Before.Metadata[key], c.Instance.Metadata[key])
	}
	return c.Instance.ID + "  " + cmp.Or(strings.Join(parts, ", "), "a masked or empty value")
}
