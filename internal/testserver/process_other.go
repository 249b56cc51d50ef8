//go:build !unix

package testserver

import (
	"os"
	"os/exec"
	"testing"
)

func startTied(cmd *exec.Cmd) (wait func(), err error) {
	return func() { _ = cmd.Wait() }, cmd.Start()
}

func pause(t testing.TB, _ *os.Process) {
	t.Helper()
	t.Skip("pausing a server needs Unix signals")
}

func resume(testing.TB, *os.Process) {}
