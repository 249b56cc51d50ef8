//go:build unix

package rollcall_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/registry"
)

// Secret managers hand over a config through a pipe, which can be read only once.
func TestConfigFromAPipeDoesNotHangTheStop(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "rollcall.yaml")
	must(t, syscall.Mkfifo(path, 0o600))
	go func() { _ = os.WriteFile(path, []byte("registry: memory://"), 0o600) }()
	cfg, err := rollcall.LoadConfigFile(path)
	must(t, err)
	node, err := rollcall.New(t.Context(), cfg, rollcall.Options{Backends: []registry.Backend{newFleet(t).store.Backend()}})
	must(t, err)
	closed := make(chan error, 1)
	go func() { closed <- node.Close(t.Context()) }()
	select {
	case err := <-closed:
		must(t, err)
	case <-time.After(20 * time.Second):
		t.Fatal("Close hangs")
	}
}
