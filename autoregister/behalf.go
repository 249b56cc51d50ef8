package autoregister

import (
	"context"
	"log/slog"

	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/registration"
)

// OnBehalf returns an auto-registration for something that cannot register itself,
// such as a database or a program in another language. Once started, it is registered
// for as long as the monitor's check of it passes. The identity needs advertise.port,
// and advertise.host unless the target is on this machine.
func OnBehalf(reg Registry, identity registration.Config, monitor *health.Monitor, cfg Config, log *slog.Logger) *AutoServiceRegistration {
	a := New(reg, identity, cfg, log)
	a.AddServer(unseenServer{})
	a.monitor = monitor
	return a
}

// unseenServer is at the advertised address, and may be down at the start.
type unseenServer struct{}

func (unseenServer) Endpoint(context.Context) (Endpoint, error) { return Endpoint{}, nil }
