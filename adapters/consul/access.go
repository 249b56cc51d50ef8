package consul

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/hashicorp/consul/api"

	"github.com/rollcall/rollcall/registry"
)

const tokenNeeds = "the option token needs node:read, service:read on the services that are called, and service:write on its own"

func hidden(what string) error {
	return fmt.Errorf("%w: the token may not read %s (%s)", registry.ErrDenied, what, tokenNeeds)
}

// checkAccess tells a service with no instances from one that the token may not
// read: Consul answers both with an empty list.
func (d *driver) checkAccess(ctx context.Context, service string, answers []answer) error {
	filtered := slices.ContainsFunc(answers, func(a answer) bool { return a.filtered })
	switch {
	case isEmpty(answers) && filtered:
		return hidden(fmt.Sprintf("service %q, or its nodes", service))
	case isEmpty(answers):
		return d.mayRead(ctx, d.options.namesToRead(service)...)
	case filtered:
		d.warnPartial.Do(func() { d.log.Warn("the token hides some instances: "+tokenNeeds, "service", service) })
	}
	return nil
}

func isEmpty(answers []answer) bool {
	return !slices.ContainsFunc(answers, func(a answer) bool { return len(a.entries) > 0 })
}

// permission is a question to Consul's authorizer, and its answer.
type permission struct {
	Resource, Segment, Access string
	Allow                     bool `json:",omitempty"`
}

// mayRead returns an error if the token can read no node, or none of the names.
func (d *driver) mayRead(ctx context.Context, names ...string) error {
	asked := []permission{{Resource: "node", Access: "read"}}
	for _, name := range names {
		asked = append(asked, permission{Resource: "service", Segment: name, Access: "read"})
	}
	return d.read(ctx, func(a *agent) error {
		granted, err := d.authorize(ctx, a, asked)
		if err != nil || len(granted) != len(asked) {
			return err
		}
		if len(names) > 0 && !slices.ContainsFunc(granted[1:], func(p permission) bool { return p.Allow }) {
			if names[0] == "" {
				return hidden("any service")
			}
			return hidden(fmt.Sprintf("service %q", names[0]))
		}
		if granted[0].Allow {
			return nil
		}
		// Not every node, but perhaps those that matter.
		nodes, _, err := a.reads.Catalog().Nodes(d.query(ctx))
		if err == nil && len(nodes) == 0 {
			return hidden("any node")
		}
		return err
	})
}

// authorize asks as Consul's own UI does. The api package has no such call, and
// Consul does not promise to keep it, so a server without it gives no answer and no error.
func (d *driver) authorize(ctx context.Context, a *agent, asked []permission) (granted []permission, err error) {
	body, err := json.Marshal(asked)
	if err != nil {
		return nil, err
	}
	target := url.URL{Scheme: d.agents.scheme, Host: a.addr, Path: "/v1/internal/acl/authorize"}
	if d.options.Datacenter != "" {
		target.RawQuery = url.Values{"dc": {d.options.Datacenter}}.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	res, err := d.agents.reads.RoundTrip(req)
	if status, ok := errors.AsType[api.StatusError](err); ok &&
		status.Code < http.StatusInternalServerError && status.Code != http.StatusTooManyRequests {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	err = json.NewDecoder(res.Body).Decode(&granted)
	return granted, err
}
