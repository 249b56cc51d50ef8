package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// instance is a process that runs serveInventory.
type instance struct {
	cmd   *exec.Cmd
	input io.Closer
}

// startInstance returns once the instance has registered.
func startInstance(name, version, registry, dir string) (*instance, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, "inventory", name)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	cmd.Env = append(
		slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "ROLLCALL_") }),
		"ROLLCALL_SERVICE=inventory",
		"ROLLCALL_REGISTRY="+registry,
		"ROLLCALL_LISTEN=127.0.0.1:0",
		"ROLLCALL_METADATA=version="+version,
	)
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}

	started := &instance{cmd, input}
	var addr string
	if _, err := fmt.Fscanln(output, &addr); err != nil {
		started.kill()
		return nil, fmt.Errorf("instance %s did not register: %w", name, err)
	}
	fmt.Printf("  %s  version %s  %s  pid %d\n", name, version, addr, cmd.Process.Pid)
	return started, nil
}

// stop lets the instance leave the registry and finish its calls.
func (i *instance) stop() {
	_ = i.input.Close()
	_ = i.cmd.Wait()
}

// kill does nothing to an instance that has ended.
func (i *instance) kill() {
	_ = i.cmd.Process.Kill()
	_ = i.cmd.Wait()
}
