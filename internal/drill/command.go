package drill

import (
	"cmp"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
)

// RemoveFilesOnInterrupt is for a command that runs drills. It puts all their files in one
// folder, which a signal removes before the process exits. Their servers end with the process.
func RemoveFilesOnInterrupt(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	go func() {
		received := <-interrupted
		_ = os.RemoveAll(dir)
		log.Fatal(received)
	}()
}

// LoadAverage returns that of the last minute, on Linux.
func LoadAverage() string {
	text, _ := os.ReadFile("/proc/loadavg")
	first, _, _ := strings.Cut(string(text), " ")
	return cmp.Or(first, "unknown")
}
