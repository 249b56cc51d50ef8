package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/cmd/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/term"
	"github.com/rollcall/rollcall/cmd/rollcall/internal/ui"
)

// pageSource gives the page the services that ls shows.
type pageSource struct{ fleet.Fleet }

func (p pageSource) Services(ctx context.Context) ([]string, error) { return p.Names(ctx) }

func (a *app) ui() *cobra.Command {
	options := ui.Options{Ready: func(url string) {
		if a.json {
			_ = term.JSON(a.out, map[string]string{"url": url})
		} else {
			term.Printf(a.out, "%s", url)
		}
	}}
	command := &cobra.Command{
		Use: "ui", Short: "Serve a live page of the registry, on loopback", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.withRegistry(command.Context(), func(s *session) error {
				options.Title = s.String()
				return ui.Serve(command.Context(), pageSource{s.Fleet}, options)
			})
		},
	}
	command.Flags().StringVar(&options.Listen, "listen", "", "the loopback `ADDRESS` to serve on")
	return command
}
