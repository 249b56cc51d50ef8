// Package adapters gathers every backend. A program that imports one of its
// subpackages in its place links only that backend's client library.
package adapters

import (
	"github.com/rollcall/rollcall/adapters/consul"
	"github.com/rollcall/rollcall/adapters/etcd"
	"github.com/rollcall/rollcall/adapters/local"
	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/adapters/nacos"
	"github.com/rollcall/rollcall/adapters/redis"
	"github.com/rollcall/rollcall/registry"
)

// All returns every backend, for a program whose config chooses among them.
func All() []registry.Backend {
	return []registry.Backend{consul.Backend, etcd.Backend, local.Backend, memory.Backend, nacos.Backend, redis.Backend}
}
