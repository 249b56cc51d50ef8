//go:build unix

package testserver

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
)

// startTied starts cmd so that it cannot outlive this process: a shell waits
// for the end of a pipe that only this process holds, and then kills it.
func startTied(cmd *exec.Cmd) (wait func(), err error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	watchdog := exec.Command("/bin/sh", "-c", `read -r line; kill -KILL "$0"`, strconv.Itoa(cmd.Process.Pid))
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Out of reach of Ctrl-C.
	if _, err = watchdog.StdinPipe(); err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return func() {
		// Both normally end by being killed, so their errors say nothing.
		_ = cmd.Wait()
		_ = watchdog.Process.Kill()
		_ = watchdog.Wait()
	}, nil
}

func pause(t testing.TB, process *os.Process) {
	t.Helper()
	must(t, process.Signal(syscall.SIGSTOP))
	// Signals arrive later; without this wait the server could answer one more request.
	for {
		_, err := syscall.Wait4(process.Pid, nil, syscall.WUNTRACED, nil)
		if !errors.Is(err, syscall.EINTR) {
			must(t, err)
			return
		}
	}
}

func resume(t testing.TB, process *os.Process) {
	t.Helper()
	must(t, process.Signal(syscall.SIGCONT))
}
