package ui

import (
	"strings"
	"time"

	"github.com/rollcall/rollcall/cmd/rollcall/internal/roster"
	"github.com/rollcall/rollcall/internal/masked"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// service is one service at one moment. It never changes.
type service struct {
	name       string
	listed     bool
	broken     bool // its watch has broken, and is being tried again
	problem    string
	staleSince time.Time
	kept       func(id string) bool
	entries    []*entry // in order of ID
}

// entry is an instance as the page shows it, made once for each change of its record.
type entry struct {
	source        *registration.Instance
	service       string
	metadata      map[string]string // without secrets
	version, zone string
	text          string // what a search looks in, in lower case
}

func newEntry(service string, instance *registration.Instance) *entry {
	e := &entry{source: instance, service: service, metadata: make(map[string]string, len(instance.Metadata))}
	words := []string{service, instance.ID, instance.Addr()}
	for key, value := range instance.Metadata {
		e.metadata[key] = masked.Value(key, value)
		words = append(words, key, e.metadata[key])
	}
	e.version, e.zone = e.metadata["version"], e.metadata["zone"]
	e.text = strings.ToLower(strings.Join(words, "\n"))
	return e
}

func (s *service) brokenCount() int {
	if s != nil && s.broken {
		return 1
	}
	return 0
}

// next returns the service as the snapshot has it, and what changed if that is news.
func (s *service) next(snapshot registry.Snapshot, isNews bool, hidden ...registration.Instance) (*service, []event) {
	next := &service{
		name: s.name, listed: snapshot.Listed(), staleSince: snapshot.StaleSince,
		kept: snapshot.Kept, entries: make([]*entry, 0, snapshot.Len()),
	}
	if snapshot.Err != nil {
		next.broken, next.problem = true, snapshot.Err.Error()
	}
	var events []event
	before := s.entries
	for _, instance := range roster.WithHidden(snapshot.Shared(), hidden) {
		for len(before) > 0 && before[0].source != instance && before[0].source.ID < instance.ID {
			events, before = append(events, event{kind: kindLeft, entry: before[0]}), before[1:]
		}
		var e *entry
		if len(before) == 0 || before[0].source.ID != instance.ID {
			e = newEntry(s.name, instance)
			events = append(events, event{kind: kindJoined, entry: e})
		} else if e, before = before[0], before[1:]; e.source != instance && !e.source.Equal(*instance) {
			old := e
			e = newEntry(s.name, instance)
			events = append(events, changeOf(old, e))
		}
		next.entries = append(next.entries, e)
	}
	for _, e := range before {
		events = append(events, event{kind: kindLeft, entry: e})
	}
	if !isNews {
		events = nil
	}
	return next, events
}
