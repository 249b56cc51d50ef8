//go:build unix

package local_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/rollcall/rollcall/adapters/local"
	"github.com/rollcall/rollcall/registry"
)

func folderIn(dir string) string { return filepath.Join(dir, fmt.Sprint("rollcall-", os.Geteuid())) }

func TestFilesArePrivate(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	client := open(t, "")
	must(t, client.Register(t.Context(), pay(1)))
	must(t, client.SetOutOfService(t.Context(), pay(1), true))
	for _, path := range append(files(t, dir, "*"), folderIn(dir)) {
		info, err := os.Stat(path)
		if must(t, err); info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestOwnSymlinkIsFollowed(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(dir, link))
	sees := follow(t, open(t, link))
	must(t, open(t, dir).Register(t.Context(), pay(1)))
	sees(1)
}

func TestForeignFolderIsRefused(t *testing.T) {
	giveAway := func(t *testing.T, path string) {
		if os.Geteuid() != 0 {
			t.Skip("only root can give a file to another user")
		}
		must(t, os.Lchown(path, 12345, -1))
	}
	for name, prepare := range map[string]func(t *testing.T, dir, target string) (use string){
		"open to others": func(t *testing.T, dir, _ string) string {
			must(t, errors.Join(os.Mkdir(folderIn(dir), 0o700), os.Chmod(folderIn(dir), 0o750)))
			return dir
		},
		"another's folder": func(t *testing.T, dir, _ string) string {
			must(t, os.Mkdir(folderIn(dir), 0o700))
			giveAway(t, folderIn(dir))
			return dir
		},
		"another's symlink": func(t *testing.T, dir, target string) string {
			must(t, errors.Join(os.Chmod(target, 0o700), os.Symlink(target, folderIn(dir))))
			giveAway(t, folderIn(dir))
			return dir
		},
		"another's symlink behind our own": func(t *testing.T, dir, target string) string {
			must(t, errors.Join(os.Symlink(target, dir+"/theirs"), os.Symlink("theirs", dir+"/ours")))
			giveAway(t, dir+"/theirs")
			return dir + "/ours/below"
		},
	} {
		t.Run(name, func(t *testing.T) {
			target := t.TempDir()
			url := "local://" + prepare(t, t.TempDir(), target)
			if _, err := registry.Open(t.Context(), registry.Config{URL: url}, registry.Options{}, local.Backend); !errors.Is(err, fs.ErrPermission) {
				t.Errorf("got %v, want a refusal", err)
			}
			if entries, _ := os.ReadDir(target); len(entries) > 0 {
				t.Errorf("wrote %v through the link", entries)
			}
		})
	}
}
