//go:build unix

package main

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rollcall/rollcall/internal/drill/program"
)

func TestDemo(t *testing.T) {
	demo := program.Build(t, ".").Path

	t.Run("to the end", func(t *testing.T) {
		out, err := runDemo(t, demo, "")
		if err != nil {
			t.Errorf("the demo ended with %v", err)
		}
		for _, want := range []string{
			`version=2\.0\n  d: \d+   failed: 0\n`,
			`crash would\n  (b: \d+ +)?([cd]: \d+ +)+failed: 0\n`, // The balancer may spare one that is slow.
			`\n[1-9]\d* calls, 0 failed\n$`,
		} {
			if !regexp.MustCompile(want).MatchString(out) {
				t.Errorf("the output does not match %s:\n%s", want, out)
			}
		}
	})

	for _, moment := range []string{"version 1.0", "Stopping"} {
		t.Run("Ctrl-C at "+moment, func(t *testing.T) {
			if out, err := runDemo(t, demo, moment); err == nil {
				t.Errorf("the demo went on to its end:\n%s", out)
			}
		})
	}
}

// runDemo presses Ctrl-C at the line that holds interruptAt, unless that is empty,
// and checks that the demo leaves no process or file behind.
func runDemo(t *testing.T, demo, interruptAt string) (string, error) {
	temp := t.TempDir()
	cmd := exec.CommandContext(t.Context(), demo)
	cmd.Env = []string{"TMPDIR=" + temp, "ROLLCALL_REGISTER=false"} // A user's own settings must not reach it.
	cmd.Dir, cmd.Stderr = temp, t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdout, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	var out string
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		out += lines.Text() + "\n"
		if interruptAt != "" && strings.Contains(lines.Text(), interruptAt) {
			interruptAt = ""
			if err := syscall.Kill(-cmd.Process.Pid, syscall.SIGINT); err != nil {
				t.Fatal(err)
			}
		}
	}
	err = cmd.Wait()

	for _, match := range regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(out, -1) {
		if pid, _ := strconv.Atoi(match[1]); syscall.Kill(pid, 0) == nil {
			t.Errorf("process %d is left", pid)
		}
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("files are left: %v, %v", left, err)
	}
	return out, err
}
