package consul

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/consul/api"

	"github.com/rollcall/rollcall/registration"
)

// serversService is the name under which Consul lists its own servers.
const serversService = "consul"

// answer is the entries that are stored under one name.
type answer struct {
	entries  []entry
	index    uint64
	filtered bool // by the token's policy, which only Consul 1.11 and later tell
}

// query returns the options of a request about the datacenter to discover in.
func (d *driver) query(ctx context.Context) *api.QueryOptions {
	return (&api.QueryOptions{Datacenter: d.options.Datacenter}).WithContext(ctx)
}

// read makes a call to any agent. The agent is chosen after the wait for a slot,
// so that a queue of calls does not try a silent one over and over.
func (d *driver) read(ctx context.Context, call func(*agent) error) error {
	select {
	case d.reads <- struct{}{}:
		defer func() { <-d.reads }()
		return d.agents.any(ctx, call)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func ask(client *api.Client, name string, query *api.QueryOptions) (got answer, err error) {
	meta, err := client.Raw().Query("/v1/health/service/"+name, &got.entries, query)
	if err == nil {
		got.index, got.filtered = max(meta.LastIndex, 1), meta.ResultsFilteredByACLs
	}
	return got, err
}

func (d *driver) fetch(ctx context.Context, name string) (got answer, err error) {
	err = d.read(ctx, func(a *agent) (err error) {
		got, err = ask(a.reads, name, d.query(ctx))
		return err
	})
	return got, err
}

// fetchAll returns an answer for each of the service's names.
func (d *driver) fetchAll(ctx context.Context, service string) ([]answer, error) {
	var answers []answer
	for _, name := range d.options.lookupNames(service) {
		got, err := d.fetch(ctx, name)
		if err != nil {
			return nil, err
		}
		answers = append(answers, got)
	}
	return answers, d.checkAccess(ctx, service, answers)
}

func listingOf(service string, answers []answer, resyncing bool) listing {
	listed := listing{}
	for _, got := range answers {
		listed.add(service, got.entries, resyncing)
	}
	return listed
}

// List implements [registry.Driver].
func (d *driver) List(ctx context.Context, service string) ([]registration.Instance, error) {
	answers, err := d.fetchAll(ctx, service)
	if err != nil {
		return nil, err
	}
	return listingOf(service, answers, false).instances(service), nil
}

// Services implements [registry.Driver].
func (d *driver) Services(ctx context.Context) ([]string, error) {
	var services map[string][]string
	err := d.read(ctx, func(a *agent) (err error) {
		services, _, err = a.reads.Catalog().Services(d.query(ctx))
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(services) == 0 { // Not even Consul's own.
		if err := d.mayRead(ctx, ""); err != nil {
			return nil, err
		}
	}
	delete(services, serversService)
	return slices.Collect(maps.Keys(services)), nil
}

// Ping implements [registry.Pinger]. It needs a leader. A token that Consul knows
// passes whatever it may read, as it may be meant only for registering.
func (d *driver) Ping(ctx context.Context) error {
	got, err := d.fetch(ctx, serversService)
	if err != nil || len(got.entries) > 0 || d.options.Token.IsSet() {
		return err
	}
	return d.mayRead(ctx)
}
