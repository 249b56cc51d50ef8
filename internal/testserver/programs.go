package testserver

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// scripts/install-servers installs these same versions.
const (
	etcdVersion   = "3.7.4"
	consulVersion = "1.7.3"
	rnacosVersion = "0.8.8"
)

// SystemProgram returns the path of a program from a system package, such as
// redis-server. Its server is the name that scripts/install-servers takes.
// A missing program skips the test, or fails it when CI=true.
func SystemProgram(t testing.TB, program, server string) string {
	t.Helper()
	return findProgram(t, server, program, filepath.Join("/usr/sbin", program))
}

func cachedProgram(t testing.TB, name, version string) string {
	t.Helper()
	return findProgram(t, name, filepath.Join(cacheDir(t), name+"-"+version, "bin", name))
}

func findProgram(t testing.TB, server string, candidates ...string) string {
	t.Helper()
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			path, err = filepath.Abs(path)
			must(t, err)
			return path
		}
	}
	report := t.Skipf
	if os.Getenv("CI") == "true" {
		report = t.Fatalf
	}
	report("%s is missing: run `scripts/install-servers %s`", candidates[0], server)
	return ""
}

// cacheDir follows the install script, which uses ~/.cache on macOS too.
func cacheDir(t testing.TB) string {
	t.Helper()
	if dir := os.Getenv("ROLLCALL_TEST_SERVERS"); dir != "" {
		return dir
	}
	cache := os.Getenv("XDG_CACHE_HOME")
	if cache == "" {
		home, err := os.UserHomeDir()
		must(t, err)
		cache = filepath.Join(home, ".cache")
	}
	return filepath.Join(cache, "rollcall", "servers")
}
