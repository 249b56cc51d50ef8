package main

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/autoregister"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/term"
	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/registration"
)

type registerCommand struct {
	*app
	identity         registration.Config
	metadata         []string
	check, checkPath string
	secure           bool
}

func (a *app) register() *cobra.Command {
	c := &registerCommand{app: a}
	command := &cobra.Command{
		Use: "register SERVICE [HOST]:PORT", Short: "Register another program or a database, while its health check passes",
		Long: `Register another program or a database for as long as its health check passes,
until this command is stopped.

With no HOST, this machine's address is chosen as a service would choose it. The
config's own service, instance_id, weight and metadata are never used.`,
		Example: `  rollcall register billing :5000 --health-path /healthz -m version=1.4
  rollcall register orders-db 10.0.0.9:3306 --health '{type: mysql, username: monitor, password_env: DB_PASSWORD}'`,
		Args: cobra.ExactArgs(2), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			monitor, err := c.describe(args[0], args[1])
			if err != nil {
				return exitError{exitUsage, err}
			}
			return c.run(command.Context(), monitor)
		},
	}
	flags := command.Flags()
	flags.StringVar(&c.check, "health", "", "the `CHECK`: tcp, http, grpc, mysql, or YAML as under services.<id>.health (default tcp)")
	flags.StringVar(&c.checkPath, "health-path", "", "check by an HTTP GET of this `PATH`")
	flags.StringArrayVarP(&c.metadata, "metadata", "m", nil, "one `KEY=VALUE` of metadata")
	flags.StringVar(&c.identity.InstanceID, "id", "", "the instance's ID (default <service>-<host>-<port>)")
	flags.TextVar(&c.identity.Weight, "weight", registration.Weight{}, "its share of calls, a `NUMBER` relative to its siblings")
	flags.StringToIntVar(&c.identity.Advertise.Ports, "port", nil, "a further port, as `NAME=PORT`, such as grpc=9090")
	flags.BoolVar(&c.secure, "secure", false, "it serves TLS")
	return command
}

// describe completes the identity, and returns its check.
func (c *registerCommand) describe(service, address string) (*health.Monitor, error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, portText, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return nil, usagef("the address is not host:port or :port, with a port from 1 to 65535")
	}
	if addr, _ := netip.ParseAddr(host); addr.IsUnspecified() {
		host = ""
	}
	c.identity.Service, c.identity.Metadata = service, map[string]string{}
	c.identity.Advertise.Host, c.identity.Advertise.Port = host, int(port)
	if c.secure {
		c.identity.Advertise.Secure = &c.secure
	}
	for i, pair := range c.metadata {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, usagef("--metadata %d is not KEY=VALUE", i+1)
		}
		c.identity.Metadata[key] = value
	}
	if err := registration.ValidateService(service); err != nil {
		return nil, err
	} else if err := config.NewLoader(&c.identity).Validate(); err != nil {
		return nil, err
	}

	flag := struct {
		Health health.Config `yaml:"health"`
	}{health.Config{Type: "tcp", Path: c.checkPath}}
	if c.checkPath != "" {
		flag.Health.Type = "http"
	}
	if c.check != "" {
		if err := config.NewLoader(&flag).YAML("--health", []byte("health: "+c.check)); err != nil {
			return nil, err
		}
	}
	return health.NewMonitor(flag.Health, healthKinds...)
}

func (c *registerCommand) run(ctx context.Context, monitor *health.Monitor) error {
	log := c.logger()
	s, err := c.open(ctx, rollcall.Options{Logger: log}, registryOnly, func(cfg *rollcall.Config) {
		if cfg.Self.Service != "" && cfg.Self.Service != c.identity.Service {
			withoutServiceTags(cfg)
		}
	})
	if err != nil {
		return err
	}
	defer s.close()
	cfg := s.node.Config()
	c.identity.Advertise.PreferredNetworks = cfg.Self.Advertise.PreferredNetworks
	c.identity.Advertise.IgnoredInterfaces = cfg.Self.Advertise.IgnoredInterfaces
	if cfg.Auto.FailsFast() {
		reaching, cancel := context.WithTimeout(ctx, c.timeout)
		defer cancel()
		if err := s.Ping(reaching); err != nil {
			return fleet.Failed(err)
		}
	}
	auto := autoregister.OnBehalf(s.Combined, c.identity, monitor, autoregister.Config{FailFast: cfg.Auto.FailFast}, log)
	if err := auto.Start(ctx); err != nil {
		return fleet.Failed(err)
	}
	<-ctx.Done()
	return auto.Stop(context.WithoutCancel(ctx)) // The drain's own bounds end it.
}

// logger escapes what a target's error says: the text handler does so itself.
func (c *registerCommand) logger() *slog.Logger {
	if c.json {
		return slog.New(slog.NewJSONHandler(term.JSONLines{Writer: c.out}, nil))
	}
	return slog.New(slog.NewTextHandler(c.err, nil))
}
