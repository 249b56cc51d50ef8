package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/adapters/nacos"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/term"
	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

type statusCommand struct {
	*app
	session         *session
	service, target string
	cluster         string
}

func (a *app) status() *cobra.Command {
	c := &statusCommand{app: a}
	command := &cobra.Command{
		Use: "status SERVICE INSTANCE [out|up]", Short: "Show an instance's status, take it out of service, or bring it back",
		Long: `Show an instance's status, take it out of service, or bring it back.

INSTANCE is an ID or host:port, as ls shows them. The instance's own process
does not undo the change.`,
		Example: "  rollcall status inventory 10.0.0.7:8080 out\n  rollcall status inventory 10.0.0.7:8080 up",
		Args:    cobra.RangeArgs(2, 3), ValidArgsFunction: a.completeStatus,
		RunE: func(command *cobra.Command, args []string) error {
			act := c.show
			if len(args) == 3 {
				switch strings.ToLower(strings.ReplaceAll(args[2], "-", "_")) {
				case "out", "out_of_service":
					act = func(ctx context.Context) error { return c.set(ctx, true) }
				case "up":
					act = func(ctx context.Context) error { return c.set(ctx, false) }
				default:
					return usagef("an operator can set out (OUT_OF_SERVICE) or up, not %q", args[2])
				}
			}
			return a.withRegistry(command.Context(), func(s *session) error {
				c.session, c.service, c.target = s, s.registryName(args[0]), args[1]
				return act(command.Context())
			})
		},
	}
	command.Flags().StringVar(&c.cluster, "cluster", "", "the Nacos cluster of an instance that ls does not show")
	return command
}

func (a *app) completeStatus(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	switch len(args) {
	case 0:
		return a.completeService(command, args, typed)
	case 1:
		return a.complete(command.Context(), func(s *session) []string {
			instances, _ := s.All(command.Context(), s.registryName(args[0]))
			return idsOf(instances)
		})
	}
	return []string{"out", "up"}, cobra.ShellCompDirectiveNoFileComp
}

func idsOf(instances []registration.Instance) []string {
	ids := make([]string, len(instances))
	for i, instance := range instances {
		ids[i] = instance.ID
	}
	return ids
}

// find returns the target among the instances, or else what its name tells of it, with [registry.ErrNotRegistered].
func (c *statusCommand) find(instances []registration.Instance) (registration.Instance, error) {
	if at := slices.IndexFunc(instances, func(i registration.Instance) bool { return i.ID == c.target }); at >= 0 {
		return instances[at], nil
	}
	guess := c.guess()
	found := slices.DeleteFunc(slices.Clone(instances), func(i registration.Instance) bool { return i.Addr() != guess.Addr() })
	switch len(found) {
	case 0:
		return guess, registry.ErrNotRegistered
	case 1:
		return found[0], nil
	}
	return guess, usagef("%d instances have that address, so give an ID: %s", len(found), strings.Join(idsOf(found), ", "))
}

// guess reads host:port, or an ID of the default form.
func (c *statusCommand) guess() registration.Instance {
	_, bare := registry.SplitGroup(c.service)
	instance := registration.Instance{Service: bare, ID: c.target, Metadata: map[string]string{}}
	if host, port, err := net.SplitHostPort(c.target); err == nil {
		instance.Host = host
		if instance.Port, err = strconv.Atoi(port); err == nil {
			instance.ID = instance.DefaultID()
		}
	} else if rest, ok := strings.CutPrefix(c.target, bare+"-"); ok && strings.Contains(rest, "-") {
		at := strings.LastIndex(rest, "-")
		instance.Host = strings.ReplaceAll(rest[:at], "_", ":")
		instance.Port, _ = strconv.Atoi(rest[at+1:])
	}
	if instance.Service = c.service; c.cluster != "" {
		instance.Metadata[nacos.ClusterKey] = c.cluster
	}
	return instance
}

// current returns the target as callers see it, and its siblings.
func (c *statusCommand) current(ctx context.Context) (registration.Instance, []registration.Instance, error) {
	instances, err := c.session.All(ctx, c.service)
	if err != nil {
		return registration.Instance{}, nil, err
	}
	instance, err := c.find(instances)
	switch {
	case !errors.Is(err, registry.ErrNotRegistered):
	case len(instances) == 0:
		err = fmt.Errorf("%q is %w, as %q has no instances: %s", c.target, err, c.service, c.session.Suggest(ctx, c.service))
	default:
		err = fmt.Errorf("%q is %w under %s: the nearest ID is %q", c.target, err, c.service, config.Nearest(c.target, idsOf(instances)))
	}
	if errors.Is(err, registry.ErrNotRegistered) && c.hides() {
		err = fmt.Errorf("%w\nNacos may hide an instance that is out of service: bring it back by its host:port, with --cluster if it is in one", err)
	}
	return instance, instances, err
}

func (c *statusCommand) show(ctx context.Context) error {
	instance, _, err := c.current(ctx)
	if err != nil {
		return err
	}
	return c.print(instance)
}

func (c *statusCommand) print(instance registration.Instance) error {
	if c.json {
		return term.JSON(c.out, c.shown(instance))
	}
	return term.Table(c.out, [][]string{{instance.ID, addressOf(instance), instance.Status.String()}})
}
