package roster

import (
	"context"
	"time"
)

const (
	// ListEvery is how often to read the names of the services. No backend streams them.
	ListEvery = 2 * time.Second
	// KeepEmpty is how long a service stays watched after the registry forgot it.
	KeepEmpty = 10 * time.Minute
	// MaxServices bounds the watches that a follower costs the registry.
	MaxServices = 4096
)

// Watch is the work of following one service.
type Watch struct {
	// Run follows it until ctx ends.
	Run func(ctx context.Context)
	// IsEmpty reports whether it has no instances. It is called beside Run.
	IsEmpty func() bool
}

// Follower runs one watch for each service of a registry. It is for one goroutine.
type Follower struct {
	prepare func(service string) Watch
	watches map[string]*running
}

type running struct {
	Watch
	stop      func() // and wait
	lastNamed time.Time
}

// NewFollower returns a follower that calls prepare for each service that is new to it.
func NewFollower(prepare func(service string) Watch) *Follower {
	return &Follower{prepare, map[string]*running{}}
}

// Update takes the registry's names. It returns the services whose watches it has
// ended, and how many it has no room for.
func (f *Follower) Update(ctx context.Context, names []string) (dropped []string, unwatched int) {
	for _, name := range names {
		if f.watches[name] == nil {
			if len(f.watches) >= MaxServices {
				unwatched++
				continue
			}
			f.watches[name] = start(ctx, f.prepare(name))
		}
		f.watches[name].lastNamed = time.Now()
	}
	for name, w := range f.watches {
		if time.Since(w.lastNamed) > KeepEmpty && w.IsEmpty() {
			w.stop()
			delete(f.watches, name)
			dropped = append(dropped, name)
		}
	}
	return dropped, unwatched
}

// Stop ends every watch, and waits for it.
func (f *Follower) Stop() {
	for _, w := range f.watches {
		w.stop()
	}
}

func start(ctx context.Context, w Watch) *running {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.Run(ctx)
	}()
	return &running{Watch: w, stop: func() { cancel(); <-done }}
}
