package routing

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// layers are the sources of per-service settings, weakest first. They are kept
// apart so that an edit to one does not undo another.
type layers struct {
	config, file map[string]ServiceConfig
	code         map[string][]Rule
}

// SetServices replaces the settings given to [New]. On an error the old ones stay.
// The rules file and [Router.SetRules] still come before them.
func (r *Router) SetServices(services map[string]ServiceConfig) error {
	return r.replace("config", func(l *layers) { l.config = cloneServices(services) })
}

// SetRules replaces one service's rules, whatever the config and the rules file
// say, until [Router.ResetRules]. On an error the old rules stay.
func (r *Router) SetRules(service string, rules ...Rule) error {
	return r.replace("code", func(l *layers) { l.code[service] = cloneRules(rules) })
}

// ResetRules undoes [Router.SetRules].
func (r *Router) ResetRules(service string) error {
	return r.replace("code", func(l *layers) { delete(l.code, service) })
}

func (r *Router) replace(source string, change func(*layers)) error {
	changed, err := r.update(change)
	if len(changed) > 0 {
		r.logger.Info("routing rules changed", "source", source, "services", changed)
	}
	return err
}

// update applies a change to all services or to none, and returns those that it affected.
func (r *Router) update(change func(*layers)) (changed []string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.layers
	next.code = map[string][]Rule{}
	maps.Copy(next.code, r.layers.code)
	change(&next)

	old, merged, policies := *r.policies.Load(), next.merged(), map[string]*policy{}
	for _, id := range slices.Sorted(maps.Keys(merged)) {
		if p := old[id]; p != nil && reflect.DeepEqual(p.source, merged[id]) {
			policies[id] = p // and with it the place of its splits in their round
			continue
		}
		if policies[id], err = r.settings.policyOf(id, merged[id]); err != nil {
			return nil, fmt.Errorf("services.%s: %w", shown(id), err)
		}
		changed = append(changed, id)
	}
	for id := range old {
		if policies[id] == nil {
			changed = append(changed, id)
		}
	}
	r.layers = next
	r.anyHinted.Store(slices.ContainsFunc(slices.Collect(maps.Values(policies)), func(p *policy) bool { return p.hinted }))
	r.policies.Store(&policies)
	return changed, nil
}

func (l layers) merged() map[string]ServiceConfig {
	merged := map[string]ServiceConfig{}
	maps.Copy(merged, l.config)
	for id, over := range l.file {
		c := merged[id]
		if over.Selector.isSet() {
			c.Selector, c.Fallback = over.Selector, over.Fallback
		}
		if over.Rules != nil {
			c.Rules = over.Rules
		}
		c.Hint, c.APIVersion = cmp.Or(over.Hint, c.Hint), cmp.Or(over.APIVersion, c.APIVersion)
		c.StickyCookie = cmp.Or(over.StickyCookie, c.StickyCookie)
		merged[id] = c
	}
	for id, rules := range l.code {
		c := merged[id]
		c.Rules = rules
		merged[id] = c
	}
	return merged
}

// cloneServices copies deeply, as a caller may edit its values and set them again.
func cloneServices(services map[string]ServiceConfig) map[string]ServiceConfig {
	clones := make(map[string]ServiceConfig, len(services))
	for id, c := range services {
		c.Fallback, c.Rules = slices.Clone(c.Fallback), cloneRules(c.Rules)
		if c.APIVersion.PathSegment != nil {
			c.APIVersion.PathSegment = new(*c.APIVersion.PathSegment)
		}
		clones[id] = c
	}
	return clones
}

func cloneRules(rules []Rule) []Rule {
	rules = slices.Clone(rules)
	for i := range rules {
		r := &rules[i]
		r.Target, r.Split = r.clone(), slices.Clone(r.Split)
		for j := range r.Split {
			r.Split[j].Target = r.Split[j].clone()
		}
	}
	return rules
}

func (t Target) clone() Target {
	t.Fallback, t.Stamp = slices.Clone(t.Fallback), maps.Clone(t.Stamp)
	return t
}
