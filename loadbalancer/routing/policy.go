package routing

import (
	"cmp"
	"fmt"
	"unique"
)

// maxFallbacks bounds the tiers of one route.
const maxFallbacks = 16

// policy is a ServiceConfig made ready for calls. It never changes.
type policy struct {
	source       ServiceConfig
	scope        unique.Handle[scope]
	chain        label
	rules        *ruleSet
	hinted       bool
	versioned    *versionReader
	stickyCookie string
}

// scope is what resolving needs from the config. It leaves out the rules, so
// that routes, and what is cached by them, outlive a change of rules.
type scope struct {
	settings    *settings
	service     string
	defaultHint string // empty when hints are off
	versioned   bool
	anyVersion  bool // is the fallback
}

func (s *settings) policyOf(service string, c ServiceConfig) (*policy, error) {
	if err := c.validateAll(); err != nil {
		return nil, err
	}
	p := &policy{source: c, versioned: versionReaderOf(c.APIVersion), hinted: c.Hint != HintConfig{}}
	p.chain = chainOf(c.Selector, c.Fallback)
	if c.StickyCookie != (StickyCookieConfig{}) {
		p.stickyCookie = cmp.Or(c.StickyCookie.Name, "sc-lb-instance-id")
	}
	sc := scope{settings: s, service: service, versioned: p.versioned != nil, anyVersion: c.APIVersion.Fallback}
	if p.hinted {
		sc.defaultHint = cmp.Or(c.Hint.Default, "default")
	}
	p.scope = unique.Make(sc)
	var err error
	p.rules, err = s.ruleSetOf(c.Rules)
	return p, err
}

// validateAll does for settings made in code what the decoder does for a file.
func (c ServiceConfig) validateAll() error {
	for i, rule := range c.Rules {
		if err := rule.Validate(); err != nil {
			return fmt.Errorf("%s: %w", rule.title(i), err)
		}
	}
	if err := c.APIVersion.Validate(); err != nil {
		return fmt.Errorf("api_version: %w", err)
	}
	return c.Validate()
}

// Validate checks the selector and its fallbacks. [New] calls it, and checks the other fields too.
func (c ServiceConfig) Validate() error {
	return Target{Selector: c.Selector, Fallback: c.Fallback}.check()
}

func (t Target) check() error {
	if len(t.Fallback) > 0 && !t.Selector.isSet() {
		return fmt.Errorf("fallback: %w: it needs a selector beside it", ErrInvalid)
	}
	if len(t.Fallback) > maxFallbacks {
		return fmt.Errorf("fallback: %w: %d selectors, and the limit is %d", ErrInvalid, len(t.Fallback), maxFallbacks)
	}
	for _, selector := range t.Fallback {
		if !selector.isSet() {
			return fmt.Errorf(`fallback: %w: a selector is empty (write "*" for any instance)`, ErrInvalid)
		}
	}
	if err := checkValue("the lane", t.Lane, maxNameBytes); err != nil {
		return fmt.Errorf("lane: %w", err)
	}
	return nil
}

func (t Target) isSet() bool { return t.Selector.isSet() || t.Lane != "" || len(t.Stamp) > 0 }
