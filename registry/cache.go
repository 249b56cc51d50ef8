package registry

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	atomicfile "github.com/natefinch/atomic"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registration"
)

const (
	cacheVersion = 1
	// cacheMaxAge is when a list's addresses have too likely passed to other services.
	cacheMaxAge = 24 * time.Hour
	// cacheRefresh is how often a list that has not changed is saved, so that it does not look old.
	cacheRefresh = time.Hour
	// cacheWriteGap coalesces a burst of changes into one write.
	cacheWriteGap = time.Second
	// cachePatience is how long a silent registry is waited for before the file is used.
	cachePatience = 500 * time.Millisecond
)

// cache keeps each service's last list in a file, for a start during an outage.
type cache struct {
	dir    string
	scope  string // tells registries and namespaces apart
	log    *slog.Logger
	broken atomic.Bool // the last write failed, and that has been logged
}

type cacheFile struct {
	Version   int                     `json:"v"`
	Service   string                  `json:"service"`
	Saved     time.Time               `json:"saved"`
	Instances []registration.Instance `json:"instances"`
}

func (c *cache) path(service string) string {
	sum := sha256.Sum256([]byte(c.scope + "\n" + service))
	return filepath.Join(c.dir, fmt.Sprintf("%x.json", sum[:16]))
}

func (c *cache) save(service string, snapshot Snapshot) {
	data, err := json.Marshal(cacheFile{cacheVersion, service, time.Now(), snapshot.Instances()})
	if err == nil {
		err = os.MkdirAll(c.dir, 0o700)
	}
	switch {
	case err != nil:
	case snapshot.Len() > 0:
		err = atomicfile.WriteFile(c.path(service), bytes.NewReader(data)) // made with mode 0600
	default: // No file for a name that somebody merely asked for.
		if err = os.Remove(c.path(service)); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if wasBroken := c.broken.Swap(err != nil); err != nil && !wasBroken {
		c.log.Warn("cannot save lists for a start during an outage", "error", err)
	}
}

func (c *cache) load(service string) (cacheFile, bool) {
	var file cacheFile
	data, err := os.ReadFile(c.path(service))
	if errors.Is(err, fs.ErrNotExist) {
		return file, false
	} else if err == nil {
		err = json.Unmarshal(data, &file)
	}
	switch {
	case err != nil:
	case file.Version != cacheVersion || file.Service != service:
		err = fmt.Errorf("it is not a version %d list of this service", cacheVersion)
	case time.Since(file.Saved) > cacheMaxAge:
		err = fmt.Errorf("it was saved at %s, over %s ago", file.Saved.Format(time.RFC3339), cacheMaxAge)
	}
	if err != nil {
		c.log.Warn("ignoring a cached list", "service", service, "file", c.path(service), "error", err)
	}
	return file, err == nil
}

// keepCached saves the watch's list after each change, and once more when ctx ends.
func (w *watch) keepCached(ctx context.Context) {
	for ended := false; !ended; {
		select {
		case <-w.changed:
		case <-time.After(cacheRefresh):
		case <-ctx.Done():
			ended = true
		}
		w.mu.Lock()
		current := w.current
		w.mu.Unlock()
		if current.listed && current.StaleSince.IsZero() {
			w.registry.cache.save(w.service, current)
		}
		deadline.Sleep(ctx, cacheWriteGap)
	}
}

// useCache publishes the cached list, if the registry has given none and has not
// refused the credentials. It looks only once.
func (w *watch) useCache(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.registry.cache == nil || w.current.listed || w.cacheTried || errors.Is(cause, ErrDenied) || errors.Is(w.current.Err, ErrDenied) {
		return
	}
	w.cacheTried = true
	if file, ok := w.registry.cache.load(w.service); ok {
		w.registry.log.Warn("starting from a cached list", "service", w.service, "saved", file.Saved)
		w.list.replace(file.Instances)
		w.fromCache = true
		w.current.listed, w.current.instances, w.current.StaleSince = true, w.list.live.instances, file.Saved
		w.current.kept = keptAll(w.current.instances)
		w.markBroken(cause)
		w.publish(w.current) // also if the failure is no news
	}
}
