package main

import (
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/cmd/rollcall/internal/term"
	"github.com/rollcall/rollcall/loadbalancer"
)

func (a *app) inspect() *cobra.Command {
	var from remote
	command := &cobra.Command{
		Use: "inspect [SERVICE] --admin URL", Short: "Show a running service's view of its peers: shares, latency and ejections",
		Example: "  rollcall inspect --admin 10.0.0.5:8081/actuator", Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			views, err := ask[[]loadbalancer.ServiceView](command.Context(), from, a.timeout, "balancer", url.Values{"service": args}, nil)
			if err != nil {
				return err
			} else if a.json {
				return term.JSON(a.out, views)
			} else if len(views) == 0 {
				a.notef("that process has made no recent call to any service")
			}
			for i, view := range views {
				if i > 0 {
					fmt.Fprintln(a.out)
				}
				if err := a.printView(view); err != nil {
					return err
				}
			}
			return nil
		},
	}
	from.addTo(command)
	return command
}

func (a *app) printView(view loadbalancer.ServiceView) error {
	list := "the list is fresh"
	if !view.Listed {
		list = "there is no list yet"
	} else if !view.StaleSince.IsZero() {
		list = fmt.Sprintf("the list has been stale for %s", age(view.StaleSince))
	}
	if view.Error != "" {
		list += ": " + view.Error
	}
	term.Printf(a.out, "%s over %s, by the strategy %s; %s", view.Service, view.Protocol, view.Strategy, list)
	rows := [][]string{{"ID", "ADDRESS", "SHARE", "LATENCY", "IN FLIGHT", "STATE"}}
	for _, i := range view.Instances {
		rows = append(rows, []string{
			i.Instance.ID, addressOf(i.Instance), percent(i.Share), i.Latency.Round(10 * time.Microsecond).String(), fmt.Sprint(i.InFlight), stateOf(i),
		})
	}
	return term.Table(a.out, rows)
}

func stateOf(view loadbalancer.InstanceView) string {
	state := view.State.String()
	if view.Hidden != "" {
		state = "hidden: " + view.Hidden
	} else if view.State != loadbalancer.Healthy {
		state += fmt.Sprintf(" for %s: %s", age(view.EjectedSince), view.Reason)
	}
	if view.Kept {
		state += " (kept since an outage)"
	}
	return state
}
