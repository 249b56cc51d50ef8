package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/cmd/rollcall/internal/term"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
)

const maxVersionsShown = 6

type lsCommand struct {
	*app
	selector  routing.Selector
	failEmpty bool
}

func (a *app) ls() *cobra.Command {
	ls := &lsCommand{app: a}
	command := &cobra.Command{
		Use: "ls [SERVICE]", Aliases: []string{"list"}, Short: "List the services, or the instances of one",
		Example: "  rollcall ls\n  rollcall ls inventory -l 'version=2.*' --json",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: a.completeService,
		RunE: func(command *cobra.Command, args []string) error {
			return a.withRegistry(command.Context(), func(s *session) error {
				if len(args) == 0 {
					return ls.services(command.Context(), s)
				}
				return ls.instances(command.Context(), s, s.registryName(args[0]))
			})
		},
	}
	command.Flags().TextVarP(&ls.selector, "selector", "l", routing.Selector{}, "only instances whose metadata matches this `SELECTOR`")
	command.Flags().BoolVar(&ls.failEmpty, "fail-empty", false, "exit with 5 if the list is empty")
	return command
}

func (ls *lsCommand) matching(instances []registration.Instance) []registration.Instance {
	matching := make([]registration.Instance, 0, len(instances))
	for _, instance := range instances {
		if ls.selector.Matches(instance.Metadata) {
			matching = append(matching, ls.shown(instance))
		}
	}
	return matching
}

// empty is no failure unless asked for: a script may be waiting for the last instance to leave.
func (ls *lsCommand) empty(why string) error {
	if ls.json {
		fmt.Fprintln(ls.out, "[]")
	}
	if ls.failEmpty {
		return exitError{exitNotFound, errors.New(why)}
	}
	ls.notef("%s", why)
	return nil
}

func (ls *lsCommand) instances(ctx context.Context, s *session, service string) error {
	all, err := s.All(ctx, service)
	if err != nil {
		return err
	}
	instances := ls.matching(all)
	switch {
	case len(all) == 0:
		return ls.empty(fmt.Sprintf("%q has no instances: %s", service, s.Suggest(ctx, service)))
	case len(instances) == 0:
		return ls.empty(fmt.Sprintf("none of the %d instances of %s matches %s", len(all), service, ls.selector))
	case ls.json:
		return term.JSON(ls.out, instances)
	}
	rows := [][]string{{"ID", "ADDRESS", "STATUS", "WEIGHT", "METADATA"}}
	for _, instance := range instances {
		rows = append(rows, []string{instance.ID, addressOf(instance), instance.Status.String(), instance.Weight.String(), metadataOf(instance)})
	}
	return term.Table(ls.out, rows)
}

type serviceSummary struct {
	Service      string         `json:"service"`
	Up           int            `json:"up"`
	Down         int            `json:"down"`
	OutOfService int            `json:"out_of_service"`
	Versions     map[string]int `json:"versions"`
}

func (ls *lsCommand) services(ctx context.Context, s *session) error {
	names, err := s.Names(ctx)
	if err != nil {
		return err
	} else if len(names) == 0 {
		return ls.empty(s.Suggest(ctx, ""))
	}
	lists, err := s.Each(ctx, names)
	if err != nil {
		return err
	}
	var summaries []serviceSummary
	for i, name := range names {
		if instances := ls.matching(lists[i]); len(instances) > 0 || ls.selector.String() == routing.Any().String() {
			summaries = append(summaries, summarize(name, instances))
		}
	}
	if len(summaries) == 0 {
		return ls.empty("no instance of any service matches " + ls.selector.String())
	} else if ls.json {
		return term.JSON(ls.out, summaries)
	}
	rows := [][]string{{"SERVICE", "UP", "DOWN", "OUT", "VERSIONS"}}
	for _, s := range summaries {
		rows = append(rows, []string{s.Service, strconv.Itoa(s.Up), strconv.Itoa(s.Down), strconv.Itoa(s.OutOfService), s.versions()})
	}
	return term.Table(ls.out, rows)
}

func summarize(service string, instances []registration.Instance) serviceSummary {
	statuses, versions := map[registration.Status]int{}, map[string]int{}
	for _, instance := range instances {
		statuses[instance.Status]++
		if version := instance.Metadata["version"]; version != "" {
			versions[version]++
		}
	}
	return serviceSummary{service, statuses[registration.StatusUp], statuses[registration.StatusDown], statuses[registration.StatusOutOfService], versions}
}

func (s serviceSummary) versions() string {
	var parts []string
	for i, version := range slices.Sorted(maps.Keys(s.Versions)) {
		if i == maxVersionsShown {
			parts = append(parts, fmt.Sprintf("and %d more", len(s.Versions)-i))
			break
		}
		parts = append(parts, fmt.Sprintf("%s (%d)", word(version), s.Versions[version]))
	}
	return strings.Join(parts, ", ")
}
