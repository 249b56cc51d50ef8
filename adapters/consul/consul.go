// Package consul registers and discovers services in HashiCorp Consul, in the
// records that Spring Cloud Consul reads and writes.
//
//	registry: consul://127.0.0.1:8500?token_env=CONSUL_HTTP_TOKEN
//
// Only the configuration decides how Consul is reached: the CONSUL_ variables
// that Consul's own client obeys have no effect. docs/backends/consul.md lists
// the options.
package consul

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/registry"
)

// Backend opens consul://host:8500, or consul://a:8500,b:8500 for several agents.
var Backend = registry.NewBackend("consul", defaultOptions(), open)

type driver struct {
	options options
	log     *slog.Logger
	agents  *agents

	streams     chan struct{} // a slot for each blocking query
	reads       chan struct{} // a slot for each other query of the catalog
	polled      atomic.Int64  // names that are watched without a stream
	lastBreak   atomic.Pointer[time.Time]
	warnPartial sync.Once

	mu    sync.Mutex
	owned map[ownedKey]*owned
}

var _ interface {
	registry.Driver
	registry.Watcher
	registry.Writer
	registry.Operator
	registry.Validator
	registry.Pinger
	registry.Describer
} = (*driver)(nil)

func open(_ context.Context, o options, log *slog.Logger) (registry.Driver, error) {
	agents, err := newAgents(o)
	if err != nil {
		return nil, err
	}
	if ignored := o.ignoredVariables(); len(ignored) > 0 {
		log.Warn("these variables have no effect: use the registry's options, such as token_env and tls", "variables", ignored)
	}
	return &driver{
		options: o, log: log, agents: agents,
		streams: make(chan struct{}, o.Streams),
		reads:   make(chan struct{}, laneWidth),
		owned:   map[ownedKey]*owned{},
	}, nil
}

// Traits implements [registry.Describer].
func (d *driver) Traits() registry.Traits {
	return registry.Traits{Server: d.agents.all[0].addr, Propagation: time.Second}
}

// Close implements [registry.Driver].
func (d *driver) Close() error {
	d.agents.close()
	return nil
}
