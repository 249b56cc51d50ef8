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
func (r *Router) Route(ctx context.Context, call Call) (Route, error) {
	p := r.policyOf(call.Service)
	req := request{call: call, wishes: wishesOf(ctx)}
	if err := r.settings.tag(&req, p); err != nil {
		return Route{}, err
	}
	var to *target
	if rule := p.rules.firstMatch(&req); rule != nil {
		to = rule.targetOf(&req)
	}
	return r.settings.routeOf(&req, p, to), nil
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

// request is a call with all that is known about it before the rules.
type request struct {
	call   Call
	wishes *wishes
	tags   tags
}

// tag works out the tags that a call brings: the context's lane, else the
// call's own headers, else those of the inbound request.
func (s *settings) tag(req *request, p *policy) (err error) {
	w, h := req.wishes, req.call.Header
	if w.inbound.err != nil {
		return w.inbound.err
	}
	if s.trustLanes || s.trustNepxion {
		if req.tags, err = s.readTags(h, w.inbound.tags); err != nil {
			return err
		}
	}
	if p.hinted && !s.trustLanes && !s.strip {
		if hint, _ := h.first(hintHeader); hint != w.inbound.foreignHint {
			if req.tags.hint, err = readLabel(h, hintHeader, label{}); err != nil {
				return err
			}
		}
	}
	if w.laneSet {
		req.tags.lane = w.lane
		return checkValue("the lane", w.lane.String(), maxNameBytes)
	}
	return nil
}

// routeOf completes the route, given the target of the rule that applies, if any.
func (s *settings) routeOf(req *request, p *policy, to *target) Route {
	route := Route{scope: p.scope, chain: p.chain, tags: req.tags}
	stamp := s.stamp
	if to != nil {
		route.chain, stamp = cmp.Or(to.chain, p.chain), to.stamp
	}
	if stamp != (tags{}) {
		route.tags = route.tags.or(stamp)
	}
	if req.wishes.chain.isSet() {
		route.chain = req.wishes.chain
	}
	if req.wishes.laneSet {
		route.tags.lane = req.wishes.lane
	}
	if p.versioned != nil {
		route.apiVersion = p.versioned.versionOf(&req.call)
	}
	return route
}
