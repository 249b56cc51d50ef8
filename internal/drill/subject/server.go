// Package subject puts Rollcall through the drills, written as a user would and with default settings.
package subject

import (
	"log"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"

	"go.uber.org/fx"
	"go.uber.org/fx/fxevent"
	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters"
	"github.com/rollcall/rollcall/autoregister"
	"github.com/rollcall/rollcall/internal/drill"
	"github.com/rollcall/rollcall/internal/drill/wire"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/rollcallgrpc"
)

// Rollcall is a [drill.Subject]. Its servers are copies of the running program,
// which must begin with [ServeIfAsked].
type Rollcall struct {
	// Patient is for tests. On a starved machine a registry can take longer to answer than a
	// start waits by default, and every healthy instance can pass for frozen at the same time.
	Patient bool
}

// serverArgument tells these servers from another subject's in the same program.
const serverArgument = "rollcall-server"

// Server implements [drill.Subject].
func (r Rollcall) Server(spec drill.ServerSpec) testserver.Command {
	self, err := os.Executable()
	var env []string
	if r.Patient {
		env = []string{"ROLLCALL_FAIL_FAST=false"}
	}
	return testserver.Command{Path: self, Args: []string{serverArgument}, Env: env, Prepare: func(dir string) error {
		if err != nil {
			return err
		}
		return writeConfig(filepath.Join(dir, "rollcall.yaml"), spec)
	}}
}

func writeConfig(path string, spec drill.ServerSpec) error {
	type advertise struct {
		Port  uint16            `yaml:"port,omitempty"`
		Ports map[string]uint16 `yaml:"ports,omitempty"`
	}
	config := struct {
		Service    string            `yaml:"service"`
		Registries []string          `yaml:"registries"`
		Listen     string            `yaml:"listen,omitempty"`
		ListenGRPC string            `yaml:"listen_grpc,omitempty"`
		Metadata   map[string]string `yaml:"metadata"`
		Advertise  advertise         `yaml:"advertise,omitempty"`
	}{drill.Service, spec.Registries, spec.Listen[drill.HTTP], spec.Listen[drill.GRPC], map[string]string{"version": spec.Version}, advertise{}}
	for protocol, addr := range spec.Advertise {
		if port := netip.MustParseAddrPort(addr).Port(); protocol == drill.HTTP {
			config.Advertise.Port = port
		} else {
			config.Advertise.Ports = map[string]uint16{registration.PortGRPC: port}
		}
	}
	text, err := yaml.Marshal(config)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// ServeIfAsked runs a server and exits, if [Rollcall.Server] started this process.
func ServeIfAsked() {
	if len(os.Args) != 2 || os.Args[1] != serverArgument {
		return
	}
	log.SetFlags(log.Lmicroseconds)
	app, err := drill.OpenApp()
	if err != nil {
		log.Fatal(err)
	}
	options := []fx.Option{
		rollcall.Module(adapters.All()...),
		fx.Supply(app),
		fx.WithLogger(errorsOnly),
		rollcall.OnEvent(func(event autoregister.Event) {
			if event.Kind == autoregister.AfterRegister && event.Err == nil {
				go func() { log.Fatal(app.ServeControl()) }()
			}
		}),
	}
	if app.Spec.Listen[drill.HTTP] != "" {
		options = append(options, rollcall.HTTPServer(), fx.Provide(wire.Handler))
	}
	if app.Spec.Listen[drill.GRPC] != "" {
		options = append(options, rollcallgrpc.Server(), fx.Invoke(wire.Register))
	}
	fx.New(options...).Run()
	os.Exit(0)
}

func errorsOnly() fxevent.Logger {
	logger := &fxevent.SlogLogger{Logger: slog.Default()}
	logger.UseLogLevel(slog.LevelDebug)
	return logger
}
