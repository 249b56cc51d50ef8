package routing

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	"github.com/rollcall/rollcall/registration"
)

// Options holds what a [Router] needs besides its config.
type Options struct {
	// Self describes this process. Only its service and metadata are read.
	Self registration.Instance
	// Logger is told of changed rules and, once, of dropped headers. The default is [slog.Default].
	Logger *slog.Logger
}

// Router routes the calls of one process. It is safe for concurrent use.
type Router struct {
	settings *settings
	logger   *slog.Logger
	uuid     string
	unlisted *policy // for services without settings
	policies atomic.Pointer[map[string]*policy]

	anyHinted              atomic.Bool // whether a service has hints on
	saidLanes, saidNepxion atomic.Bool

	mu     sync.Mutex // guards layers, and orders the stores to policies
	layers layers

	stopWatching context.CancelFunc
	watcher      sync.WaitGroup
}

// New returns a router for the given services, by service ID. Others get the
// zero [ServiceConfig]. A rules file is read now, and watched until [Router.Close].
func New(config Config, services map[string]ServiceConfig, options Options) (*Router, error) {
	s, err := settingsOf(config, options.Self)
	if err != nil {
		return nil, fmt.Errorf("routing: %w", err)
	}
	r := &Router{settings: s, logger: cmp.Or(options.Logger, slog.Default()), uuid: nepxionUUID(time.Now())}
	r.unlisted = &policy{scope: unique.Make(scope{settings: s})}
	r.policies.Store(new(map[string]*policy))
	if _, err := r.update(func(l *layers) { l.config = cloneServices(services) }); err != nil {
		return nil, err
	}
	if config.RulesFile != "" {
		if err := r.watch(config.RulesFile); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Close stops watching the rules file. The router keeps routing by the last rules.
func (r *Router) Close() {
	if r.stopWatching != nil {
		r.stopWatching()
	}
	r.watcher.Wait()
}

// Route stands for the instances that a call may go to. It is comparable, and
// equal for calls that ask for the same, so it can key a cache of [Route.Resolve].
// The zero value is the route of a plain call under the zero [Config].
type Route struct {
	scope      unique.Handle[scope]
	chain      label
	tags       tags
	apiVersion unique.Handle[apiVersion]
}

// Route returns the route of one call. Ask once for the call, not for each
// attempt: a split takes its turn here. The error wraps [ErrInvalid], and is for
// a routing header that is too long or not printable.
func (r *Router) Route(ctx context.Context, call Call) (route Route, err error) {
	p, w, s := r.policyOf(call.Service), wishesOf(ctx), r.settings
	if err := s.begin(ctx, &route, p, w, &call); err != nil {
		return Route{}, err
	}
	var to *target
	if p.rules != nil {
		req := request{call: &call, wishes: w, tags: &route.tags}
		if rule := p.rules.firstMatch(&req); rule != nil {
			to = rule.targetOf(&req)
		}
	}
	s.finish(&route, w, to)
	return route, nil
}

// Preferred returns the ID of the instance that the call would rather have, or
// "". It counts only if the tier in use has that instance.
func (r *Router) Preferred(ctx context.Context, call Call) string {
	if id := wishesOf(ctx).preferred; id != "" || len(call.Header.fields) == 0 {
		return id
	}
	name := r.policyOf(call.Service).stickyCookie
	if name == "" {
		return ""
	}
	id, _ := call.Header.cookie(name)
	return id
}

func (r *Router) policyOf(service string) *policy {
	if p := (*r.policies.Load())[service]; p != nil {
		return p
	}
	return r.unlisted
}

// request is what rules may read. It holds pointers, and a route is filled in
// place, because copying these structs would cost more than all the rest.
type request struct {
	call   *Call
	wishes *wishes
	tags   *tags
}

// begin fills in what comes before the rules: the service's settings, and the
// tags from the context's lane, else the call's headers, else the inbound request.
func (s *settings) begin(ctx context.Context, route *Route, p *policy, w *wishes, call *Call) (err error) {
	if w.inbound.err != nil {
		return w.inbound.err
	}
	route.scope, route.chain = p.scope, p.chain
	if p.versioned != nil {
		route.apiVersion = p.versioned.versionOf(call)
	}
	if s.trustLanes || s.trustNepxion {
		route.tags = w.inbound.tags
		if err = s.readTags(&route.tags, call.Header); err != nil {
			return err
		}
	}
	if p.hinted && !s.trustLanes && !s.strip {
		if hint, _ := call.Header.first(hintHeader); hint != "" && w.inbound.isOwnHint(ctx, hint) {
			if err = readLabel(&route.tags.hint, hintHeader, hint); err != nil {
				return err
			}
		}
	}
	if w.laneSet {
		route.tags.lane = w.lane
		return checkValue("the lane", w.lane.String(), maxNameBytes)
	}
	return nil
}

// finish applies the target of the rule that matched, if any, and then what the context insists on.
func (s *settings) finish(route *Route, w *wishes, to *target) {
	stamp := &s.stamp
	if to != nil {
		route.chain, stamp = cmp.Or(to.chain, route.chain), &to.stamp
	}
	if *stamp != (tags{}) {
		route.tags = route.tags.or(*stamp)
	}
	if w.chain.isSet() {
		route.chain = w.chain
	}
	if w.laneSet {
		route.tags.lane = w.lane
	}
}
