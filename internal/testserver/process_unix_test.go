//go:build unix

package testserver

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// runAlone runs the calling test again in a process of its own.
func runAlone(t *testing.T, env ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), "TMPDIR="+t.TempDir()), env...)
	return cmd
}

func TestServerDiesWithTestProcess(t *testing.T) {
	if fifo := os.Getenv("HELD_FIFO"); fifo != "" {
		Run(t, Command{
			Path: "sh", Args: []string{"-c", `exec sleep 3600 >"$0"`, fifo},
			Ready: func(context.Context) error { _, err := os.Stat(fifo + ".opened"); return err },
		})
		must(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
		select {}
	}
	fifo := filepath.Join(t.TempDir(), "fifo")
	must(t, exec.Command("mkfifo", fifo).Run())
	child := runAlone(t, "HELD_FIFO="+fifo)
	must(t, child.Start())
	held, err := os.Open(fifo) // Returns once the server has the other end.
	must(t, err)
	defer held.Close()
	must(t, os.WriteFile(fifo+".opened", nil, 0o600))
	if exit, ok := errors.AsType[*exec.ExitError](child.Wait()); !ok || exit.Exited() {
		t.Fatalf("the test process was not killed: %v", exit)
	}
	_, err = io.ReadAll(held) // Returns once the server is gone.
	must(t, err)
}

func TestServerThatFailsToSetItselfUpStartsOver(t *testing.T) {
	for failure, patience := range map[string]time.Duration{"exit": time.Hour, "echo crash": time.Hour, ": hang": 3 * time.Second} {
		t.Run(failure, func(t *testing.T) {
			t.Parallel()
			// The first start fails, and a later one works unless it finds that one's data.
			script := `test -e data && exit; touch data; if test -e "$0"; then touch "$0.ready"; else touch "$0"; ` + failure + `; fi; exec sleep 3600`
			mark := filepath.Join(t.TempDir(), "started")
			Run(t, Command{
				Path: "sh", Args: []string{"-c", script, mark}, StartOverAfter: patience, Crash: "crash",
				Ready: func(context.Context) error { _, err := os.Stat(mark + ".ready"); return err },
			})
		})
	}
}

func TestMissingServerSkipsExceptInCI(t *testing.T) {
	if os.Getenv("START_MISSING_SERVER") != "" {
		Etcd(t, Options{})
		return
	}
	for ci, want := range map[string]string{"": "--- SKIP", "true": "--- FAIL"} {
		output, _ := runAlone(t, "START_MISSING_SERVER=1", "ROLLCALL_TEST_SERVERS="+t.TempDir(), "CI="+ci).CombinedOutput()
		if text := string(output); !strings.Contains(text, want) || !strings.Contains(text, "scripts/install-servers etcd") {
			t.Errorf("with CI=%q, want %s and how to install; got:\n%s", ci, want, text)
		}
	}
}
