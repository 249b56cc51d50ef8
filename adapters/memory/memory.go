// Package memory is a registry inside one process, for tests.
//
// [Backend] gives each client an empty registry of its own. To let several
// clients, or several fx apps, find each other, give them one [Store]'s backend.
package memory

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Backend opens memory:// as a new, empty registry each time.
var Backend = newBackend(NewStore)

func newBackend(store func() *Store) registry.Backend {
	return registry.NewBackend("memory", struct{}{}, func(context.Context, struct{}, *slog.Logger) (registry.Driver, error) {
		return store().Driver(), nil
	})
}

// Store is the content of a registry. A change has reached every watch of its
// clients by the time the call that made it returns.
type Store struct {
	mu       sync.Mutex
	services map[string]*service
}

type service struct {
	records  map[string]ownedRecord
	out      map[string]bool // an operator's marks, by ID
	watchers map[*registry.Sink]struct{}
}

type ownedRecord struct {
	instance registration.Instance
	owner    *driver
}

// NewStore returns an empty store.
func NewStore() *Store { return &Store{services: map[string]*service{}} }

// Backend returns a backend that opens memory:// as a client of this store.
func (s *Store) Backend() registry.Backend { return newBackend(func() *Store { return s }) }

// Driver returns a new client of the store, for [registry.New].
func (s *Store) Driver() registry.Driver { return &driver{s} }

// with runs use on the named service under the lock, and forgets a service that is left idle.
func (s *Store) with(name string, use func(*service)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	svc := s.services[name]
	if svc == nil {
		svc = &service{map[string]ownedRecord{}, map[string]bool{}, map[*registry.Sink]struct{}{}}
		s.services[name] = svc
	}
	use(svc)
	if len(svc.records)+len(svc.out)+len(svc.watchers) == 0 {
		delete(s.services, name)
	}
}

func (s *Store) names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(s.services)), func(name string) bool {
		return len(s.services[name].records) == 0
	})
}

// shown returns the instances with the given IDs as callers see them.
func (svc *service) shown(ids ...string) []registration.Instance {
	instances := make([]registration.Instance, 0, len(ids))
	for _, id := range ids {
		if record, ok := svc.records[id]; ok {
			if svc.out[id] {
				record.instance.Status = registration.StatusOutOfService
			}
			instances = append(instances, record.instance)
		}
	}
	return instances
}

func (svc *service) all() []registration.Instance {
	return svc.shown(slices.Collect(maps.Keys(svc.records))...)
}

func (svc *service) announce(id string) {
	put := svc.shown(id)
	for sink := range svc.watchers {
		if len(put) > 0 {
			(*sink).Change(put, nil)
		} else {
			(*sink).Change(nil, []string{id})
		}
	}
}

func (svc *service) remove(id string, owner *driver) {
	if svc.records[id].owner == owner {
		delete(svc.records, id)
		svc.announce(id)
	}
}
