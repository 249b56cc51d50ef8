package rollcall

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"reflect"

	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/loadbalancer/routing"
)

// followConfigFile applies edits of the peers' routing in the config file, until Close.
func (n *Node) followConfigFile() {
	ctx, stop := context.WithCancel(context.Background())
	n.stopReloading = stop
	if n.config.source == nil {
		return
	}
	from := n.config.source()
	if info, err := os.Stat(from.path); from.path == "" || err == nil && !info.Mode().IsRegular() {
		return // A second read of a pipe would block.
	}
	applied := from.data
	routes := n.config.routes()
	apply := func(data []byte) error {
		if bytes.Equal(data, applied) {
			return nil
		}
		if len(bytes.TrimSpace(data)) == 0 {
			return errors.New("the file is empty") // as it is while being written
		}
		before, _ := from.decode(applied)
		after, err := from.decode(data)
		if err != nil {
			return err
		}
		// Only what the edit changed, so that what code has set since loading stays.
		next := editedRoutes(routes, before.routes(), after.routes())
		if err := n.balancer.Router().SetServices(next); err != nil {
			return err
		}
		applied, routes = data, next
		n.log.Info("applied services.*.routing from the edited config; other keys need a restart", "file", from.path)
		return nil
	}
	n.reloading.Go(func() {
		config.WatchFile(ctx, from.path, apply, func(err error) {
			n.log.Error("keeping the old routing, as the edited config cannot be used", "file", from.path, "error", err)
		})
	})
}

func (c Config) routes() map[string]routing.ServiceConfig {
	routes := make(map[string]routing.ServiceConfig, len(c.Services))
	for id, service := range c.Services {
		routes[id] = service.Routing
	}
	return routes
}

// editedRoutes returns current, changed for each service that differs between before and after.
func editedRoutes(current, before, after map[string]routing.ServiceConfig) map[string]routing.ServiceConfig {
	next := maps.Clone(current)
	for _, side := range [...]map[string]routing.ServiceConfig{before, after} {
		for id := range side {
			if !reflect.DeepEqual(before[id], after[id]) {
				next[id] = after[id]
			}
		}
	}
	return next
}
