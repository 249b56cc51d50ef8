package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/drill/program"
)

func TestClientFindsTheServer(t *testing.T) {
	client, registry := program.Build(t, "."), program.LocalRegistry(t)
	ask := func() string {
		cmd := exec.CommandContext(t.Context(), client.Path)
		cmd.Env = []string{"ROLLCALL_REGISTRY=" + registry}
		out, _ := cmd.CombinedOutput()
		return string(out)
	}

	server := program.Build(t, "../server").Start(t, registry, "127.0.0.1:0")
	if got := ask(); !strings.HasSuffix(got, "2 apples\n") {
		t.Errorf("got %q", got)
	}
	server.Terminate()
	if got := ask(); !strings.Contains(got, "code = Unavailable desc = no instance") {
		t.Errorf("after the stop, got %q", got)
	}
}
