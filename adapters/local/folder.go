package local

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/rollcall/rollcall/registry/record"
)

// leftoverAge is how long a file that no longer counts is kept, for watchers that are behind.
const leftoverAge = 30 * time.Second

// folder is the registry's folder, open and known to be private. Files are
// reached through the handle, so a swap of the path cannot redirect them.
type folder struct{ *os.Root }

// openFolder creates the folder if it is missing.
func openFolder(path string) (folder, error) {
	if err := checkLinks(path); err != nil {
		return folder{}, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return folder{}, err
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return folder{}, err
	}
	info, err := root.Stat(".")
	if err == nil {
		err = checkPrivate(path, info)
	}
	if err != nil {
		return folder{}, errors.Join(err, root.Close())
	}
	return folder{root}, nil
}

func (f folder) names() ([]string, error) {
	dir, err := f.Open(".")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(0)
}

func (f folder) has(name string) bool {
	_, err := f.Lstat(name)
	return err == nil
}

// read returns nil for a missing file, and no more than it takes to refuse a huge one.
func (f folder) read(name string) ([]byte, error) {
	if info, err := f.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil, ignoreMissing(err)
	}
	file, err := f.Open(name)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, record.MaxBytes+1))
}

// write replaces a file in one step, so that no reader sees half of it.
func (f folder) write(name string, data []byte) error {
	scratch := newToken() + scratchExt
	err := f.WriteFile(scratch, data, 0o600)
	if err == nil {
		err = f.Rename(scratch, name)
	}
	if err != nil {
		_ = f.Remove(scratch) // Otherwise a sweep gets it.
	}
	return err
}

// retire removes a record and leaves a sign of that, by which watchers tell a
// removal from a deletion behind the owner's back.
func (f folder) retire(c claim) error {
	_ = f.Chtimes(c.file(recordExt), time.Time{}, time.Now()) // Only sets when the sign is swept.
	return ignoreMissing(f.Rename(c.file(recordExt), c.file(goneExt)))
}

type ownerState uint8

const (
	ownerAlive ownerState = iota
	ownerDead
	ownerUnknown // its lock file was deleted
)

// lockOf returns the lock on an owner's file, which it never creates.
func lockOf(path, owner string) *flock.Flock {
	return flock.New(filepath.Join(path, owner+lockExt), flock.SetFlag(os.O_RDONLY))
}

// probe takes a shared lock, so that two probes do not mistake each other for the owner.
func probe(path, owner string) (ownerState, error) {
	lock := lockOf(path, owner)
	defer lock.Close()
	switch free, err := lock.TryRLock(); {
	case err != nil:
		return ownerUnknown, ignoreMissing(err)
	case free:
		return ownerDead, nil
	}
	return ownerAlive, nil
}

// census tells which records count, with one probe for each owner.
type census struct {
	folder
	owners map[string]ownerState
}

func (f folder) census() census { return census{f, map[string]ownerState{}} }

// counts reports whether the claim's owner lives, and clears the record away if not.
func (c census) counts(claimed claim) (bool, error) {
	state, known := c.owners[claimed.owner]
	if !known {
		var err error
		if state, err = probe(c.Name(), claimed.owner); err != nil {
			return false, err
		}
		c.owners[claimed.owner] = state
	}
	switch state {
	case ownerDead:
		return false, c.retire(claimed)
	case ownerUnknown: // An owner that lives writes it again, under a new lock.
		return false, ignoreMissing(c.Remove(claimed.file(recordExt)))
	}
	return true, nil
}

// sweep clears away what dead processes and old removals have left.
func (f folder) sweep() error {
	names, err := f.names()
	census := f.census()
	for _, name := range names { // Records go first: they are judged by the lock files.
		if c, ok := parseName(name); ok && c.owner != "" {
			_, _ = census.counts(c) // What fails now is tried at the next sweep.
		}
	}
	for _, name := range names {
		if f.isLeftover(name) {
			_ = f.Remove(name)
		}
	}
	return err
}

func (f folder) isLeftover(name string) bool {
	ext := filepath.Ext(name)
	if ext != goneExt && ext != scratchExt && ext != lockExt {
		return false
	}
	// Age also spares a lock file that is made but not yet locked.
	if info, err := f.Lstat(name); err != nil || time.Since(info.ModTime()) < leftoverAge {
		return false
	}
	if ext != lockExt {
		return true
	}
	state, _ := probe(f.Name(), strings.TrimSuffix(name, ext))
	return state == ownerDead
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
