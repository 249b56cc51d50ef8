// Package doctor finds out why a service cannot register, be found or be called.
package doctor

import (
	"context"
	"net"
	"strings"
	"time"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/internal/masked"
	"github.com/rollcall/rollcall/registry"
)

// Level is how bad a finding is.
type Level string

// The levels.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	Fail Level = "fail"
)

const connectTimeout = 2 * time.Second

// Finding is the result of one check.
type Finding struct {
	Level   Level  `json:"level"`
	Check   string `json:"check"`
	Message string `json:"message"`
	// Fix says what to do. Only a finding that is OK has none.
	Fix string `json:"fix,omitempty"`
}

// Report takes findings as they are made, one at a time.
type Report func(Finding)

// OK reports a check that passed.
func (r Report) OK(check, message string) { r.add(OK, check, message, "") }

// Warn reports what may be a fault.
func (r Report) Warn(check, message, fix string) { r.add(Warn, check, message, fix) }

// Fail reports a fault.
func (r Report) Fail(check, message, fix string) { r.add(Fail, check, message, fix) }

func (r Report) add(level Level, check, message, fix string) {
	r(Finding{level, check, masked.URLs(strings.ReplaceAll(message, "\n", "; ")), fix})
}

// Visit is one run of the checks.
type Visit struct {
	Report
	// Config is the service's own.
	Config rollcall.Config
	// Fleet must not add tags or checks to a record, as proxies route by those.
	Fleet fleet.Fleet
	// Services are those whose instances to check. None means all.
	Services []string
	// ReadOnly leaves out the test record.
	ReadOnly bool
}

// Run makes every check that an earlier failure does not rule out.
func (v Visit) Run(ctx context.Context) {
	var reached []*registry.Registry
	for _, member := range v.Fleet.Members() {
		if v.checkRegistry(ctx, member) {
			reached = append(reached, member)
		}
	}
	own := v.checkAddress(ctx)
	for _, member := range reached {
		if !v.ReadOnly && !member.ReadOnly() {
			v.checkReadBack(ctx, member, own)
		}
	}
	if len(reached) > 0 {
		v.Fleet.Combined = registry.Combine(v.Config.Discovery.Combine, reached[0], reached[1:]...)
		v.checkServices(ctx)
	}
}

// registers reports whether the config is that of a service which registers.
func (v Visit) registers() bool { return v.Config.Self.Service != "" && v.Config.Auto.Registers() }

// connect hangs up at once, and sends nothing.
func connect(ctx context.Context, address string) error {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err
}
