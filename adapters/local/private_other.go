//go:build !unix

package local

import "io/fs"

// On Windows the folder inherits the access list of its parent, and the default
// parent is in the user's own profile.

func folderName() string { return "rollcall-local" }

func checkPrivate(string, fs.FileInfo) error { return nil }

func checkLinks(string) error { return nil }
