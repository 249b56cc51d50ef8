package local

import (
	"sync"
	"sync/atomic"
)

// scanner lets readers share a reading of the folder's names. Otherwise each of many
// watches would go through the files of every service.
type scanner struct {
	begun atomic.Uint64 // readings

	mu     sync.Mutex
	number uint64 // of the reading that gave claims
	claims map[string]map[claim]struct{}
}

// scan returns the claims by service, from a reading that began after this call did. They must not be changed.
func (d *driver) scan() (map[string]map[claim]struct{}, error) {
	s := &d.scanner
	before := s.begun.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.number > before {
		return s.claims, nil
	}
	number, claims := s.begun.Add(1), map[string]map[claim]struct{}{}
	err := d.with(func(f folder) error {
		names, err := f.names()
		for _, name := range names {
			if c, ok := parseName(name); ok {
				addTo(claims, c.service, c, struct{}{})
			}
		}
		return err
	})
	if err == nil {
		s.number, s.claims = number, claims
	}
	return claims, err
}
