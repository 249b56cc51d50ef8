package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/registration"
)

// CombineMode says how the lists of several registries become one.
type CombineMode string

const (
	// Union lists every instance of every registry, each address once. It is the default.
	Union CombineMode = "union"
	// Prefer lists the instances of the first registry that can be read and has one that is up.
	Prefer CombineMode = "prefer"
)

// UnmarshalText reads union or prefer.
func (m *CombineMode) UnmarshalText(text []byte) error {
	if *m = CombineMode(text); *m != Union && *m != Prefer {
		return fmt.Errorf("%.80q is neither %s nor %s", text, Union, Prefer)
	}
	return nil
}

type memberUpdate struct {
	member   int
	snapshot Snapshot
}

func (c *Combined) startMerging(ctx context.Context, service string, f *feed) error {
	watches := make([]<-chan Snapshot, len(c.members))
	for i, member := range c.members {
		var err error
		if watches[i], err = member.Watch(ctx, service); err != nil {
			return err
		}
	}
	updates := make(chan memberUpdate)
	var forwarding sync.WaitGroup
	for i, watch := range watches {
		forwarding.Go(func() {
			for snapshot := range watch {
				updates <- memberUpdate{i, snapshot}
			}
		})
	}
	go func() {
		forwarding.Wait()
		close(updates)
	}()
	go func() {
		defer f.finish()
		c.merge(updates, f.publish)
	}()
	return nil
}

// merge holds back the first list until every member has answered, or has had its time.
func (c *Combined) merge(updates <-chan memberUpdate, publish func(Snapshot)) {
	latest := make([]Snapshot, len(c.members))
	silent := func(s Snapshot) bool { return !s.listed && s.Err == nil }
	var patience <-chan time.Time
	for waiting := true; ; {
		select {
		case update, open := <-updates:
			if !open {
				return
			}
			latest[update.member] = update.snapshot
			if patience == nil && update.snapshot.listed {
				patience = time.After(stragglerWait)
			}
			waiting = waiting && slices.ContainsFunc(latest, silent)
		case <-patience:
			waiting = false
		}
		if !waiting {
			publish(merged(c.mode, latest))
		}
	}
}

func merged(mode CombineMode, lists []Snapshot) Snapshot {
	var result Snapshot
	var fresh, stale []Snapshot
	for _, list := range lists {
		result.listed = result.listed || list.listed
		result.Err = errors.Join(result.Err, list.Err)
		if result.StaleSince.IsZero() {
			result.StaleSince = list.StaleSince
		}
		if list.Err == nil {
			fresh = append(fresh, list)
		} else {
			stale = append(stale, list)
		}
	}
	lists = append(fresh, stale...)
	if at := slices.IndexFunc(lists, Snapshot.hasUp); mode == Prefer && at >= 0 {
		lists = lists[at : at+1]
	}
	result.instances, result.kept = unite(lists)
	return result
}

// unite counts each address once. A registry that can be read outranks one that
// cannot, and among those that can, the worse status counts: an operator need mark an
// instance in only one. What only an unreadable registry vouches for is kept by grace.
func unite(lists []Snapshot) (instances []*registration.Instance, kept map[string]*registration.Instance) {
	type entry struct {
		instance *registration.Instance
		doubtful bool
	}
	entries := map[address]entry{}
	for _, list := range lists {
		for _, instance := range list.instances {
			next := entry{instance, list.Err != nil || list.Kept(instance.ID)}
			old, seen := entries[addressOf(instance)]
			if !seen || !next.doubtful && (old.doubtful || instance.Status > old.instance.Status) {
				entries[addressOf(instance)] = next
			}
		}
	}
	ids := make(map[string]bool, len(entries))
	kept = map[string]*registration.Instance{}
	for _, list := range lists {
		for _, instance := range list.instances {
			e := entries[addressOf(instance)]
			if e.instance != instance {
				continue
			}
			if ids[instance.ID] { // Two instances, from two registries, with one ID.
				renamed := *instance
				renamed.ID += "@" + instance.Addr()
				instance = &renamed
			}
			ids[instance.ID] = true
			instances = append(instances, instance)
			if e.doubtful {
				kept[instance.ID] = instance
			}
		}
	}
	slices.SortFunc(instances, byID)
	return instances, kept
}
