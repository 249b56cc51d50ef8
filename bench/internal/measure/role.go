package measure

import (
	"os"
	"os/exec"
	"testing"
)

// Self returns the path of this program, which also plays the servers and callers.
func Self(t testing.TB) string {
	self, err := os.Executable()
	Must(t, err)
	return self
}

// Child returns a command that runs this program in another role, until the test ends.
func Child(t testing.TB, role string, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), Self(t), append([]string{role}, args...)...)
}

// AsTest runs work with a test, which the launcher of servers needs for its cleanups, and exits.
func AsTest(work func(*testing.T)) {
	os.Args = os.Args[:1]
	matchAll := func(_, _ string) (bool, error) { return true, nil }
	testing.Main(matchAll, []testing.InternalTest{{Name: "bench", F: func(t *testing.T) {
		if t.Run("run", work) {
			os.Exit(0) // before the word PASS
		}
	}}}, nil, nil)
}
