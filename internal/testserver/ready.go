package testserver

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
)

const (
	// startTimeout allows for a JVM on a machine that is busy with other tests.
	startTimeout = 3 * time.Minute
	probeTimeout = 10 * time.Second
	probePause   = 50 * time.Millisecond
	maxStarts    = 5
)

func (p *Process) awaitReady() {
	p.t.Helper()
	for try := 1; ; try++ {
		err := p.readyWithin(cmp.Or(p.command.StartOverAfter, startTimeout))
		if err == nil {
			return
		}
		if p.command.StartOverAfter == 0 || try == maxStarts {
			p.t.Fatalf("testserver: %s %v", p.command.Path, err)
		}
		p.t.Logf("testserver: starting over, as %s %v", p.command.Path, err)
		p.erase()
		p.launch()
	}
}

func (p *Process) readyWithin(limit time.Duration) error {
	p.t.Helper()
	_, exited := p.current()
	for began := time.Now(); ; {
		// Not the test's context: a cleanup may start a server after that has ended.
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		err := p.command.Ready(ctx)
		cancel()
		if p.crashed() {
			return fmt.Errorf("printed %q", p.command.Crash)
		} else if err == nil {
			return nil
		}
		select {
		case <-exited:
			return fmt.Errorf("exited before it was ready: %w", err)
		case <-time.After(probePause):
		}
		if time.Since(began) > limit {
			return fmt.Errorf("is not ready after %v: %w", limit, err)
		}
	}
}

func (p *Process) crashed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.command.Crash != "" && strings.Contains(p.Output()[p.earlier:], p.command.Crash)
}
