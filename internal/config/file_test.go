package config_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/internal/config"
)

func TestWatchFileFollowsEditsAndSymlinkSwaps(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "current")
	swapTo := func(name, content string) {
		write(t, filepath.Join(dir, name), content)
		if err := errors.Join(os.Symlink(name, path+".new"), os.Rename(path+".new", path)); err != nil {
			t.Fatal(err)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		seen := make(chan string, 100)
		swapTo("a", "one")
		go config.WatchFile(t.Context(), path, func(data []byte) error {
			seen <- string(data)
			return nil
		}, func(error) { seen <- "failed" })

		for _, edit := range []func(){
			func() { swapTo("b", "two") },
			func() {
				write(t, path, "thr")
				time.Sleep(200 * time.Millisecond)
				write(t, path, "three")
			},
			func() { _ = os.Remove(path) },
			func() { swapTo("c", "four") },
			func() {},
		} {
			time.Sleep(10*time.Second + 25*time.Millisecond)
			edit()
		}
		var got []string
		for len(seen) > 0 {
			got = append(got, <-seen)
		}
		if want := []string{"one", "two", "three", "failed", "four"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
