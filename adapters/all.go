// Package adapters gathers every backend. A program that imports one of its
// subpackages in its place links only that backend's client library.
package adapters

import (
	"github.com/rollcall/rollcall/adapters/consul"
	"github.com/rollcall/rollcall/adapters/dns"
	"github.com/rollcall/rollcall/adapters/etcd"
	"github.com/rollcall/rollcall/adapters/gossip"
	"github.com/rollcall/rollcall/adapters/local"
	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/adapters/nacos"
	"github.com/rollcall/rollcall/adapters/redis"
	"github.com/rollcall/rollcall/adapters/static"
	"github.com/rollcall/rollcall/registry"
)

// All returns every backend, for a program whose config chooses among them.
func All() []registry.Backend {
	seedSources := []registry.Backend{consul.Backend, dns.Backend, etcd.Backend, local.Backend, nacos.Backend, redis.Backend, static.Backend}
	return append(seedSources, memory.Backend, gossip.WithSeedBackends(seedSources...))
}
