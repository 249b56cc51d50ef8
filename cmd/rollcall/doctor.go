package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/doctor"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/term"
)

func (a *app) doctor() *cobra.Command {
	var readOnly bool
	command := &cobra.Command{
		Use: "doctor [SERVICE...]", Short: "Check the config, the registry and the instances, and say what to fix",
		Long: `Check the config, the registry, the credentials, that a record reads back as it
was written, the address that would be advertised, and that the instances of the
given services, or of all, accept connections.

Run it where the service runs, with the service's config and environment.`,
		ValidArgsFunction: a.completeService,
		RunE: func(command *cobra.Command, services []string) error {
			findings, faults := []doctor.Finding{}, 0
			a.examine(command.Context(), services, readOnly, func(f doctor.Finding) {
				if command.Context().Err() != nil {
					return // A check that was cut short has found nothing.
				}
				if findings = append(findings, f); f.Level == doctor.Fail {
					faults++
				}
				if !a.json {
					term.Printf(a.out, "%-4s  %-9s  %s", f.Level, f.Check, f.Message)
					if f.Fix != "" {
						term.Printf(a.out, "%15s  fix: %s", "", f.Fix)
					}
				}
			})
			if err := command.Context().Err(); err != nil {
				return err
			} else if a.json {
				if err := term.JSON(a.out, findings); err != nil {
					return err
				}
			}
			if faults > 0 {
				return fmt.Errorf("%d of %d checks failed", faults, len(findings))
			}
			return nil
		},
	}
	command.Flags().BoolVar(&readOnly, "read-only", false, "write no test record to the registry")
	return command
}

func (a *app) examine(ctx context.Context, services []string, readOnly bool, report doctor.Report) {
	const correct = "correct what the message names; a service with this config would not start"
	// First the whole config, as the service takes it. A fault in its peers' settings need not end the visit.
	cfg, whole := a.load()
	if whole == nil {
		var s *session
		if s, whole = a.open(ctx, rollcall.Options{}); whole == nil {
			s.close()
		}
	}
	if whole != nil {
		report.Fail("config", whole.Error(), correct)
	}
	s, err := a.open(ctx, rollcall.Options{}, registryOnly, withoutServiceTags)
	if err != nil {
		if whole == nil {
			report.Fail("config", err.Error(), correct)
		}
		return
	}
	defer s.close()
	if whole != nil {
		cfg = s.node.Config()
	} else {
		report.OK("config", a.configSource()+"; the registry is "+s.String())
	}
	for name := range standIns(cfg) {
		report.Warn("config", fmt.Sprintf("the strategy %q is not built in", name), "check its spelling, unless the service's own code adds it")
	}
	for i, service := range services {
		services[i] = s.registryName(service)
	}
	doctor.Visit{Config: cfg, Fleet: s.Fleet, Services: services, ReadOnly: readOnly, Report: report}.Run(ctx)
}

func (a *app) configSource() string {
	path := cmp.Or(a.configPath(), "rollcall.yaml")
	if _, err := os.Stat(path); err != nil {
		return "there is no " + path + ", so only variables and flags count"
	}
	return path + " is valid"
}
