package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/admin"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
)

// requestFlags describe a call, alike for making it and for explaining it.
type requestFlags struct {
	headers, fallbacks  []string
	selector, lane, key string
}

func (f *requestFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "a `HEADER` of the call, as 'Name: value'")
	flags.StringVarP(&f.selector, "selector", "l", "", "only instances whose metadata matches this `SELECTOR`")
	flags.StringArrayVar(&f.fallbacks, "fallback", nil, "a `SELECTOR` to try if those before it match nothing")
	flags.StringVar(&f.lane, "lane", "", "put the call in this lane")
	flags.StringVar(&f.key, "key", "", "the call's key for splits and consistent hashing")
}

func (f *requestFlags) question(url string) (q admin.Question, err error) {
	q = admin.Question{URL: url, Lane: f.lane, Key: f.key}
	if f.selector != "" {
		q.Selectors = append([]string{f.selector}, f.fallbacks...)
	} else if len(f.fallbacks) > 0 {
		return q, usagef("--fallback needs --selector")
	}
	q.Header, err = parseHeaders(f.headers)
	return q, err
}

func parseHeaders(lines []string) (http.Header, error) {
	header := http.Header{}
	for i, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, usagef("header %d is not of the form 'Name: value'", i+1) // It may be a credential.
		}
		header.Add(name, strings.TrimSpace(value))
	}
	return header, nil
}

// withBalancer runs use with the balancer that a service with this config would have.
func (a *app) withBalancer(ctx context.Context, req *http.Request, options rollcall.Options, use func(*session) error) error {
	service, fixed := req.URL.Hostname(), false
	if cfg, err := a.load(asVisitor); err == nil {
		fixed = cfg.Services[service].Address != ""
		for name := range standIns(cfg) {
			a.notef("warning: the strategy %q is not built in, so round robin stands in for it", name)
		}
	}
	s, err := a.open(ctx, options, func(cfg *rollcall.Config) {
		if fixed && cfg.Registry.IsZero() && len(cfg.Registries) == 0 {
			cfg.Registry.URL = "memory://" // Such a call needs no registry.
		}
	})
	if err != nil {
		return err
	}
	defer s.close()
	if !fixed {
		if err := s.Connect(ctx); err != nil {
			return err
		}
		// The balancer would wait only as long as a service does, whatever --timeout says.
		watching, stop := context.WithCancel(ctx)
		defer stop()
		if err := s.AwaitList(watching, s.registryName(service)); err != nil {
			return err
		}
	}
	a.noteIgnoredHeaders(s.node.Config().Routing, req.Header)

	err = use(s)
	if errors.Is(err, loadbalancer.ErrNoInstances) {
		if listed, failure := s.All(ctx, s.registryName(service)); failure == nil && len(listed) == 0 {
			return fmt.Errorf("%w\n%s", err, s.Suggest(ctx, s.registryName(service)))
		}
	}
	return err
}

func (a *app) noteIgnoredHeaders(cfg routing.Config, header http.Header) {
	for name := range header {
		if name == "X-Lane" && !cfg.Lanes.Enabled {
			a.notef("warning: X-Lane is ignored, as routing.lanes.enabled is not set: use --lane")
		} else if strings.HasPrefix(name, "N-D-") && !cfg.Nepxion.Enabled {
			a.notef("warning: %s is ignored, as routing.nepxion.enabled is not set", strings.ToLower(name))
		}
	}
}
