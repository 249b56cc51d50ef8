package routing

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/internal/config"
)

// watch loads the rules file, and then follows it.
func (r *Router) watch(path string) error {
	data, err := config.ReadFile(path)
	if err != nil {
		return fmt.Errorf("routing.rules_file: %w", err)
	}
	services, err := decodeRulesFile(path, data)
	if err != nil {
		return err
	}
	if _, err := r.update(func(l *layers) { l.file = services }); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	r.stopWatching = cancel
	r.watcher.Go(func() {
		config.WatchFile(ctx, path, func(data []byte) error {
			services, err := decodeRulesFile(path, data)
			if err != nil {
				return err
			}
			return r.replace(path, func(l *layers) { l.file = services })
		}, func(err error) {
			r.logger.Error("cannot use the rules file: keeping the old rules", "file", path, "error", err)
		})
	})
	return nil
}

// decodeRulesFile refuses what a file looks like when its writer stopped half way.
func decodeRulesFile(path string, data []byte) (map[string]ServiceConfig, error) {
	var file struct {
		Services map[string]fileEntry `yaml:"services"`
	}
	if err := config.DecodeYAML(path, data, &file); err != nil {
		return nil, err
	}
	if file.Services == nil {
		return nil, fmt.Errorf("%s: %w: the file lists no services (to have no rules, write services: {})", path, ErrInvalid)
	}
	services := map[string]ServiceConfig{}
	for _, id := range slices.Sorted(maps.Keys(file.Services)) {
		entry := file.Services[id]
		switch direct, nested := entry.Direct.isSet(), entry.Nested.isSet(); {
		case direct && nested:
			return nil, fmt.Errorf("%s: %w: services.%s has keys both under routing and beside it", path, ErrInvalid, shown(id))
		case direct:
			services[id] = entry.Direct
		case nested:
			services[id] = entry.Nested
		default:
			return nil, fmt.Errorf("%s: %w: services.%s sets nothing (to have no rules, write rules: [])", path, ErrInvalid, shown(id))
		}
	}
	return services, nil
}

// fileEntry also takes the shape of the main config, so that a block can move between the two files.
type fileEntry struct {
	Direct ServiceConfig `yaml:",inline"`
	Nested ServiceConfig `yaml:"routing"`
}

func (c ServiceConfig) isSet() bool { return !reflect.ValueOf(c).IsZero() }
