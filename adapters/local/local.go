// Package local is the embedded backend: processes of one user on one machine
// find each other through a private folder, with no server and no socket.
//
// local:// keeps that folder in the system's temporary folder, and
// local:///some/dir keeps it in /some/dir. A record counts for as long as its
// process holds a file lock, so a killed process disappears at once.
package local

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/rollcall/rollcall/registry"
)

// Backend opens local:// and local:///some/dir.
var Backend = registry.NewBackend("local", options{}, open)

type options struct {
	Path    string   `yaml:"path"`
	Servers []string `yaml:"servers"` // only to explain the slip local://some/dir
}

func (o options) Validate() error {
	if len(o.Servers) > 0 {
		return errors.New("servers: the local backend has none: write local://, or local:///some/dir with three slashes")
	}
	return nil
}

func open(_ context.Context, o options, _ *slog.Logger) (registry.Driver, error) {
	if onDrive := strings.TrimPrefix(o.Path, "/"); filepath.VolumeName(onDrive) != "" { // local:///C:/dir
		o.Path = onDrive
	}
	parent, err := filepath.Abs(cmp.Or(o.Path, os.TempDir()))
	if err != nil {
		return nil, err
	}
	d := &driver{path: filepath.Join(parent, folderName())}
	return d, d.with(folder.sweep)
}
