//go:build unix

package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

const maxLinks = 40

func folderName() string { return "rollcall-" + strconv.Itoa(os.Geteuid()) }

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// checkPrivate refuses a folder that another user could read, or put records in.
func checkPrivate(path string, info fs.FileInfo) error {
	if owner := ownerOf(info); owner != os.Geteuid() {
		return fmt.Errorf("%s belongs to user %d: name another place, as in local:///some/dir (%w)", path, owner, fs.ErrPermission)
	}
	if mode := info.Mode().Perm(); mode&0o077 != 0 {
		return fmt.Errorf("%s is open to other users, with mode %o: delete it, or set its mode to 700 (%w)", path, mode, fs.ErrPermission)
	}
	return nil
}

// checkLinks refuses a path that leads through a symlink of any user but this one and root.
func checkLinks(path string) error {
	followed := 0
	var check func(path string) error
	check = func(path string) error {
		parent := filepath.Dir(path)
		if parent == path {
			return nil
		}
		if err := check(parent); err != nil {
			return err
		}
		info, err := os.Lstat(path)
		if err != nil || info.Mode()&fs.ModeSymlink == 0 {
			return ignoreMissing(err)
		}
		if owner := ownerOf(info); owner != os.Geteuid() && owner != 0 {
			return fmt.Errorf("%s is a symlink of user %d: name another place, as in local:///some/dir (%w)", path, owner, fs.ErrPermission)
		}
		if followed++; followed > maxLinks {
			return fmt.Errorf("%s: %w", path, syscall.ELOOP)
		}
		target, linkErr := os.Readlink(path)
		parent, err = filepath.EvalSymlinks(parent)
		if err := errors.Join(linkErr, err); err != nil {
			return err
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(parent, target)
		}
		return check(target)
	}
	return check(path)
}
