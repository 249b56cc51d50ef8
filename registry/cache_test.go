package registry_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/registry"
)

// cached runs a caller that sees a and b, and returns its options and its one cache file.
func cached(t *testing.T) (registry.Options, string) {
	options := registry.Options{Name: "fake://host", CacheDir: filepath.Join(t.TempDir(), "cache")}
	s := newServer(pay('a'))
	client, _ := connect(t, s, options)
	v := watch(t, client)
	v.is("a")
	s.add(pay('b'))
	must(t, client.Close(t.Context()))
	files, _ := filepath.Glob(filepath.Join(options.CacheDir, "*"))
	if len(files) != 1 {
		t.Fatalf("the cache holds %q", files)
	}
	return options, files[0]
}

func restartDuring(t *testing.T, fault error, options registry.Options) (*server, *view, *logBuffer) {
	s := newServer()
	s.fail(fault)
	client, log := connect(t, s, options)
	v := watch(t, client)
	time.Sleep(time.Second)
	return s, v, log
}

func TestStartDuringAnOutage(t *testing.T) {
	for _, fault := range []error{errDown, errSilent} {
		synctest.Test(t, func(t *testing.T) {
			options, file := cached(t)
			for _, path := range []string{file, options.CacheDir} {
				info, err := os.Stat(path)
				must(t, err)
				equal(t, "others' access to "+path, info.Mode().Perm()&0o077, 0)
			}
			s, v, _ := restartDuring(t, fault, options)
			v.is("a?b? (error)")
			s.restartWith(pay('c'))
			time.Sleep(15 * time.Second)
			v.is("c")
		})
	}
}

func TestCachedListOutlastsAWipe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options, _ := cached(t)
		s, v, _ := restartDuring(t, errDown, options)
		s.restartWith()
		time.Sleep(longestBackoff)
		v.is("a?b? (stale)")
		s.add(pay('c'))
		v.is("c")
	})
}

// The name and the content are a stored format.
func TestVersion1CacheFileOpens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := registry.Options{Name: "fake://host", CacheDir: t.TempDir()}
		content := `{"v":1,"service":"pay","saved":"2000-01-01T00:00:00Z","instances":[{"id":"a","service":"pay","host":"127.0.0.1",` +
			`"port":97,"secure":true,"weight":2.5,"status":"UP","metadata":{"version":"1.10"},"ports":{"grpc":9090}}]}`
		must(t, os.WriteFile(filepath.Join(options.CacheDir, "6aa397188da46f2290130a74c5c2ab0a.json"), []byte(content), 0o600))
		_, v, _ := restartDuring(t, errDown, options)
		v.is("a? (error)")
		got := v.latest.Shared()[0]
		equal(t, "the instance", fmt.Sprint(got.URI(), got.Weight, got.Metadata, got.Ports), "https://127.0.0.1:97 2.5 map[version:1.10] map[grpc:9090]")
	})
}

func TestUnusableCacheIsIgnored(t *testing.T) {
	rewrite := func(old, replacement string) func(*testing.T, string) {
		return func(t *testing.T, file string) {
			data, err := os.ReadFile(file)
			must(t, err)
			must(t, os.WriteFile(file, []byte(strings.Replace(string(data), old, replacement, 1)), 0o600))
		}
	}
	for name, spoil := range map[string]func(*testing.T, string){
		"damaged": rewrite("]}", ""),
		"newer":   rewrite(`"v":1`, `"v":2`),
		"old":     func(*testing.T, string) { time.Sleep(25 * time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				options, file := cached(t)
				spoil(t, file)
				_, v, log := restartDuring(t, errDown, options)
				v.is(" (error)")
				equal(t, "warnings", strings.Count(log.String(), "ignoring a cached list"), 1)
			})
		})
	}
}

func TestCacheIsNotForRefusedCredentialsOrAnotherRegistry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options, _ := cached(t)
		_, v, _ := restartDuring(t, denied(), options)
		v.is(" (error)")
		options.Name = "fake://other"
		_, v, _ = restartDuring(t, errDown, options)
		v.is(" (error)")
	})
}
