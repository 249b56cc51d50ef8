package local

import (
	"fmt"
	"path/filepath"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// notifier shares one file watcher among all services, as a user may have only so many.
type notifier struct {
	starting sync.Mutex // guards watcher; apart from mu, as the watcher's calls may wait for dispatch
	watcher  *fsnotify.Watcher
	running  sync.WaitGroup

	mu            sync.Mutex
	subscriptions map[string]map[*subscription]struct{} // by service key
}

type subscription struct {
	wake    chan struct{}
	changed map[claim]struct{} // guarded by notifier.mu
	all     bool               // anything may have changed; guarded by notifier.mu
}

// subscribe may be repeated.
func (n *notifier) subscribe(path, service string, sub *subscription) error {
	n.mu.Lock()
	if n.subscriptions == nil {
		n.subscriptions = map[string]map[*subscription]struct{}{}
	}
	addTo(n.subscriptions, service, sub, struct{}{})
	n.mu.Unlock()

	n.starting.Lock()
	defer n.starting.Unlock()
	if n.watcher == nil {
		watcher, err := fsnotify.NewWatcher()
		if err != nil {
			return fmt.Errorf("%w (on Linux, see the limit fs.inotify.max_user_instances)", err)
		}
		n.watcher = watcher
		n.running.Go(func() { n.dispatch(path, watcher) })
	}
	return n.watcher.Add(path)
}

func (n *notifier) unsubscribe(service string, sub *subscription) {
	n.mu.Lock()
	defer n.mu.Unlock()
	deleteFrom(n.subscriptions, service, sub)
}

// take returns what has changed since the last call.
func (n *notifier) take(sub *subscription) (changed map[claim]struct{}, all bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	changed, all = sub.changed, sub.all
	sub.changed, sub.all = nil, false
	return changed, all
}

func (n *notifier) dispatch(path string, watcher *fsnotify.Watcher) {
	for {
		select {
		case event, open := <-watcher.Events:
			if !open {
				return
			}
			if event.Op == fsnotify.Chmod {
				continue
			}
			if c, ok := parseName(filepath.Base(event.Name)); ok {
				n.tell(c)
			} else if event.Name == path && event.Has(fsnotify.Remove|fsnotify.Rename) {
				n.tellAll()
			}
		case _, open := <-watcher.Errors: // Events were lost.
			if !open {
				return
			}
			n.tellAll()
		}
	}
}

func (n *notifier) tell(c claim) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for sub := range n.subscriptions[c.service] {
		if sub.changed == nil {
			sub.changed = map[claim]struct{}{}
		}
		sub.changed[c] = struct{}{}
		sub.signal()
	}
}

func (n *notifier) tellAll() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, subs := range n.subscriptions {
		for sub := range subs {
			sub.all = true
			sub.signal()
		}
	}
}

func (s *subscription) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (n *notifier) close() error {
	n.starting.Lock()
	defer n.starting.Unlock()
	if n.watcher == nil {
		return nil
	}
	defer n.running.Wait()
	return n.watcher.Close()
}
