package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/term"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/ui"
	"github.com/rollcall/rollcall/internal/masked"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

const (
	exitOK = iota
	exitFailed
	exitUsage
	exitUnreachable
	exitDenied
	exitNotFound
	exitUnsupported
	exitInterrupted = 130
)

const exitCodesHelp = `Exit codes:
  0  done
  1  the call failed, or doctor found a fault
  2  bad arguments or config
  3  the registry or admin handler cannot be reached
  4  it refused the credentials
  5  no such service or instance, or none that matches
  6  the backend cannot do that`

// exitError has a code that its cause does not tell.
type exitError struct {
	code int
	error
}

func (e exitError) Unwrap() error { return e.error }

func failf(code int, format string, args ...any) error {
	return exitError{code, fmt.Errorf(format, args...)}
}

func usagef(format string, args ...any) error { return failf(exitUsage, format, args...) }

func exitCode(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	for _, known := range []struct {
		cause error
		code  int
	}{
		{nil, exitOK},
		{registry.ErrDenied, exitDenied},
		{errors.ErrUnsupported, exitUnsupported},
		{rollcall.ErrConfig, exitUsage}, {registration.ErrInvalid, exitUsage}, {routing.ErrInvalid, exitUsage}, {ui.ErrListen, exitUsage},
		{fleet.ErrUnreachable, exitUnreachable}, {loadbalancer.ErrNoList, exitUnreachable},
		{registry.ErrNotRegistered, exitNotFound}, {loadbalancer.ErrNoInstances, exitNotFound}, {routing.ErrNoMatch, exitNotFound},
	} {
		if errors.Is(err, known.cause) {
			return known.code
		}
	}
	return exitFailed
}

// report prints the error, if any, and returns the exit code.
func (a *app) report(ctx context.Context, err error) int {
	if err == nil {
		return exitOK
	} else if ctx.Err() != nil {
		return exitInterrupted
	}
	a.notef("%v", err)
	code := exitCode(err)
	if _, own := errors.AsType[exitError](err); !own && (code == exitUnreachable || code == exitDenied) {
		a.notef("to find the cause, run rollcall doctor with the same config and flags")
	}
	return code
}

// notef writes to standard error. Further lines are indented, so that none can pass for a message.
func (a *app) notef(format string, args ...any) {
	lines := strings.Split(masked.URLs(fmt.Sprintf(format, args...)), "\n")
	for i, line := range lines {
		lines[i] = term.Line(strings.ReplaceAll(line, "\t", "  "))
	}
	fmt.Fprintln(a.err, "rollcall: "+strings.Join(lines, "\n  "))
}
