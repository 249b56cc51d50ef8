package testserver

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

const shownOutput = 8 << 10

// Command describes a server program for [Run].
type Command struct {
	// Path is the program, for example from [SystemProgram].
	Path string
	// Args are its arguments. It runs in an empty folder of its own, which
	// [Process.Wipe] empties again, so give it relative paths for its data.
	Args []string
	// Env holds NAME=value pairs. Little else is inherited, so that a
	// developer's own settings cannot point a test at a live server.
	Env []string
	// Prepare, if set, fills that folder before the first start and after each wipe.
	Prepare func(dir string) error
	// Ready is called after each start until it returns nil. It may also set
	// the server up, if that can safely be done twice.
	Ready func(ctx context.Context) error
	// StartOverAfter is for a program that now and then fails to set itself up, and has
	// nothing worth keeping. If it exits, or is not ready in this time, it is wiped and started again.
	StartOverAfter time.Duration
	// Crash, if set, is text in the output which shows that a start has failed, so that it is not waited for.
	Crash string
}

// Process is a server program that can be stopped and started again. Its
// methods fail the test that made it when they cannot do their job.
type Process struct {
	// Dir is the folder that the program runs in.
	Dir string

	t       testing.TB
	command Command
	output  *os.File

	mu       sync.Mutex // guards the fields below
	prepared bool
	running  *os.Process // nil while stopped
	exited   chan struct{}
	earlier  int // bytes of output from earlier starts
}

// Run starts a program and returns when it is ready. It is killed when the test
// ends and, except on Windows, when the test process dies.
func Run(t testing.TB, command Command) *Process {
	t.Helper()
	p := newProcess(t, command)
	p.Start()
	return p
}

func newProcess(t testing.TB, command Command) *Process {
	t.Helper()
	root := t.TempDir()
	output, err := os.Create(filepath.Join(root, "output"))
	must(t, err)
	p := &Process{Dir: filepath.Join(root, "run"), t: t, command: command, output: output}
	t.Cleanup(func() {
		p.Stop()
		if t.Failed() {
			text := p.Output()
			t.Logf("end of the output of %s %q:\n%s", command.Path, command.Args, text[max(0, len(text)-shownOutput):])
		}
		output.Close()
	})
	return p
}

// Start starts a stopped server on the same ports, with the data it had, and
// returns when it is ready.
func (p *Process) Start() {
	p.t.Helper()
	p.launch()
	p.awaitReady()
}

// Stop kills the server, as a crash would, and returns when it is gone.
func (p *Process) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running == nil {
		return
	}
	_ = p.running.Kill() // It may have exited already.
	<-p.exited
	p.running = nil
}

// Terminate asks the server to shut down, as a deploy would, and returns when it is gone.
func (p *Process) Terminate() {
	p.t.Helper()
	if process, exited := p.current(); process.Signal(syscall.SIGTERM) == nil {
		<-exited
	}
	p.Stop()
}

// Wipe stops the server if it runs, and starts it with no data and the same credentials.
func (p *Process) Wipe() {
	p.t.Helper()
	p.erase()
	p.Start()
}

// Pause freezes the server: its connections stay open and nothing answers.
// On Windows it skips the test.
func (p *Process) Pause() {
	p.t.Helper()
	process, _ := p.current()
	pause(p.t, process)
}

// Resume ends a [Process.Pause].
func (p *Process) Resume() {
	p.t.Helper()
	process, _ := p.current()
	resume(p.t, process)
}

// Exited reports whether the program has ended by itself.
func (p *Process) Exited() bool {
	p.t.Helper()
	_, exited := p.current()
	select {
	case <-exited:
		return true
	default:
		return false
	}
}

// Output returns all that the server has printed, over all its starts.
func (p *Process) Output() string {
	text, err := os.ReadFile(p.output.Name())
	must(p.t, err)
	return string(text)
}

func (p *Process) current() (*os.Process, <-chan struct{}) {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running == nil {
		p.t.Fatalf("testserver: %s is stopped", p.command.Path)
	}
	return p.running, p.exited
}

func (p *Process) erase() {
	p.t.Helper()
	p.Stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	must(p.t, os.RemoveAll(p.Dir))
	p.prepared = false
}

func (p *Process) launch() {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.running != nil {
		return
	}
	if !p.prepared {
		must(p.t, os.Mkdir(p.Dir, 0o700))
		if p.command.Prepare != nil {
			must(p.t, p.command.Prepare(p.Dir))
		}
		p.prepared = true
	}

	p.earlier = len(p.Output())
	cmd := exec.Command(p.command.Path, p.command.Args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.Dir, p.output, p.output
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.Dir}, p.command.Env...)
	spawning.Lock()
	wait, err := startTied(cmd)
	spawning.Unlock()
	must(p.t, err)

	exited := make(chan struct{})
	p.running, p.exited = cmd.Process, exited
	go func() {
		defer close(exited)
		wait()
	}()
}
