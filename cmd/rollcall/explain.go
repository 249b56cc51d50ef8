package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/term"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
)

// Without --all, a step shows this many removals, and the shares this many rows.
const (
	removalsShown = 10
	sharesShown   = 20
)

type explainCommand struct {
	*app
	requestFlags
	remote   remote
	protocol string
	all      bool
}

func (a *app) explain() *cobra.Command {
	c := &explainCommand{app: a}
	command := &cobra.Command{
		Use: "explain SERVICE[/PATH]", Short: "Show where a call would go, and why",
		Long: `Show each routing step of a call, the instances that it removes and why, and the final shares.

No call is sent. With --admin, a running service answers from its own view, ejections included.`,
		Example: "  rollcall explain inventory/items -H 'X-User: ann'\n  rollcall explain inventory --admin 10.0.0.5:8081/actuator",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: a.completeService,
		RunE: func(command *cobra.Command, args []string) error { return c.run(command.Context(), args[0]) },
	}
	c.addTo(command)
	c.remote.addTo(command)
	command.Flags().StringVar(&c.protocol, "protocol", "", "with --admin, whose view to take: http, grpc or tcp")
	command.Flags().BoolVar(&c.all, "all", false, "show every instance, however many")
	return command
}

func (c *explainCommand) run(ctx context.Context, target string) error {
	question, err := c.question(target)
	if err != nil {
		return err
	}
	req, err := question.Request(ctx)
	if err != nil {
		return exitError{exitUsage, err}
	}
	if question.Protocol = c.protocol; c.remote.url != "" {
		explanation, err := ask[loadbalancer.Explanation](ctx, c.remote, c.timeout, "explain", nil, &question)
		if err != nil {
			return err
		}
		return c.print(explanation)
	} else if c.protocol != "" {
		return usagef("--protocol needs --admin")
	}
	return c.withBalancer(ctx, req, rollcall.Options{}, func(s *session) error {
		explanation, err := s.node.Balancer().Transport().Explain(req)
		if err != nil {
			return err
		}
		if filter := s.node.Config().Discovery.Filter.String(); filter != routing.Any().String() {
			c.notef("the list has only what matches discovery.filter, %s", filter)
		}
		return c.print(explanation)
	})
}

func (c *explainCommand) print(x loadbalancer.Explanation) (err error) {
	if c.json {
		err = term.JSON(c.out, x)
	} else {
		out := bufio.NewWriter(c.out)
		term.Printf(out, "%s, by the strategy %s", x.Service, x.Strategy)
		if !x.StaleSince.IsZero() {
			term.Printf(out, "The list is stale: the registry last confirmed it %s ago.", age(x.StaleSince))
		}
		for _, route := range x.Routes {
			c.printRoute(out, route)
		}
		c.printShares(out, x.Shares)
		err = out.Flush()
	}
	if err == nil && len(x.Shares) == 0 {
		return fmt.Errorf("%w of %s would get this call", loadbalancer.ErrNoInstances, x.Service)
	}
	return err
}

// printRoute leaves a failure to write to the caller's flush.
func (c *explainCommand) printRoute(out io.Writer, route loadbalancer.RouteExplanation) {
	fmt.Fprintln(out)
	if route.Rule != "" {
		term.Printf(out, "%g%% of such calls, by %s: %s", route.Percent, route.Rule, route.Target)
	}
	rows := [][]string{{"STEP", "LEFT", "DETAIL"}}
	for _, step := range route.Steps {
		if step.Name == "tier" {
			step.Detail = "these are choice number " + step.Detail
		}
		rows = append(rows, []string{step.Name, fmt.Sprint(step.Left), step.Detail})
		shown := c.limit(len(step.Removed), removalsShown)
		for _, removal := range step.Removed[:shown] {
			rows = append(rows, []string{"", "", "- " + removal.Instance + ": " + removal.Why})
		}
		if rest := step.Removed[shown:]; len(rest) > 0 {
			rows = append(rows, []string{"", "", fmt.Sprintf("- %d more (--all): %s", len(rest), commonestReasons(rest))})
		}
	}
	_ = term.Table(out, rows)
	if route.Error != "" {
		term.Printf(out, "The call fails: %s", route.Error)
	}
}

func commonestReasons(removals []loadbalancer.Removal) string {
	var reasons []string
	counts := map[string]int{}
	for _, removal := range removals {
		if counts[removal.Why]++; counts[removal.Why] == 1 {
			reasons = append(reasons, removal.Why)
		}
	}
	slices.SortStableFunc(reasons, func(a, b string) int { return counts[b] - counts[a] })
	reasons = reasons[:min(len(reasons), 3)]
	for i, reason := range reasons {
		reasons[i] = fmt.Sprintf("%s (%d)", reason, counts[reason])
	}
	return strings.Join(reasons, ", ")
}

func (c *explainCommand) printShares(out io.Writer, shares []loadbalancer.Share) {
	if len(shares) == 0 {
		return
	}
	slices.SortStableFunc(shares, func(a, b loadbalancer.Share) int { return cmp.Compare(b.Share, a.Share) })
	shown, rest := c.limit(len(shares), sharesShown), 0.0
	rows := [][]string{{"SHARE", "INSTANCE", "ADDRESS"}}
	for _, share := range shares[:shown] {
		rows = append(rows, []string{percent(share.Share), share.Instance, share.Addr})
	}
	for _, share := range shares[shown:] {
		rest += share.Share
	}
	if shown < len(shares) {
		rows = append(rows, []string{percent(rest), fmt.Sprintf("%d more (--all)", len(shares)-shown)})
	}
	fmt.Fprintln(out)
	_ = term.Table(out, rows)
}

func (c *explainCommand) limit(count, most int) int {
	if c.all {
		return count
	}
	return min(count, most)
}
