package loadbalancer

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// policy is a peer's settings with every default filled in.
type policy struct {
	configured  bool // the peer is named in the config
	name, group string
	basePath    *url.URL
	fixed       *registration.Instance
	discovery   registry.Discovery // nil for the balancer's

	strategyName           string
	strategy               strategy
	hashHeader, hashCookie string
	maxLoad                float64
	subset                 int
	slowStart              time.Duration
	preferZone             bool

	retries               int
	retryWrites           bool
	retryBudget           float64
	failures              int
	ejectFor, maxEjectFor time.Duration
	panicThreshold        float64
	freezeTimeout         time.Duration

	connectTimeout time.Duration
	tls            registry.TLS
	serviceHost    bool
	h2c            bool
}

func newPolicy(id string, own ServiceConfig, shared Settings, custom map[string]Strategy) (*policy, error) {
	if err := cmp.Or(own.Validate(), own.TLS.Validate()); err != nil {
		return nil, err
	}
	p := &policy{
		configured:     id != "",
		name:           own.Name,
		group:          own.Group,
		strategyName:   cmp.Or(own.Strategy, shared.Strategy, Adaptive),
		maxLoad:        valueOr(cmp.Or(own.Hash.MaxLoad, shared.Hash.MaxLoad), 1.5),
		subset:         valueOr(cmp.Or(own.Subset, shared.Subset), 0),
		slowStart:      valueOr(cmp.Or(own.SlowStart, shared.SlowStart), 0),
		preferZone:     valueOr(cmp.Or(own.PreferZone, shared.PreferZone), true),
		retries:        valueOr(cmp.Or(own.Retries, shared.Retries), 2),
		retryWrites:    valueOr(cmp.Or(own.RetryWrites, shared.RetryWrites), false),
		retryBudget:    valueOr(cmp.Or(own.RetryBudget, shared.RetryBudget), 0.1),
		failures:       valueOr(cmp.Or(own.Ejection.Failures, shared.Ejection.Failures), 5),
		ejectFor:       cmp.Or(own.Ejection.Time, shared.Ejection.Time, time.Second),
		panicThreshold: valueOr(cmp.Or(own.Ejection.PanicThreshold, shared.Ejection.PanicThreshold), 0.3),
		freezeTimeout:  valueOr(cmp.Or(own.FreezeTimeout, shared.FreezeTimeout), 300*time.Millisecond),
		connectTimeout: cmp.Or(own.ConnectTimeout, shared.ConnectTimeout, 3*time.Second),
		tls:            own.TLS.Or(shared.TLS),
		serviceHost:    cmp.Or(own.Host, shared.Host) == HostService,
		h2c:            valueOr(cmp.Or(own.H2C, shared.H2C), false),
		hashHeader:     cmp.Or(own.Hash.Header, shared.Hash.Header),
		hashCookie:     cmp.Or(own.Hash.Cookie, shared.Hash.Cookie),
	}
	p.maxEjectFor = cmp.Or(own.Ejection.MaxTime, shared.Ejection.MaxTime, max(p.ejectFor, 30*time.Second))
	p.basePath, _ = own.basePath()
	if own.Address != "" {
		fixed, _ := own.fixedInstance(id)
		p.fixed = &fixed
	}

	strategies := builtInStrategies()
	for name, build := range custom {
		strategies[name] = build.adapt
	}
	if p.strategy = strategies[p.strategyName]; p.strategy == nil {
		return nil, fmt.Errorf("strategy is %.80q: use one of %s", p.strategyName, strings.Join(slices.Sorted(maps.Keys(strategies)), ", "))
	}
	return p, nil
}

func (p *policy) isSecure(instance *registration.Instance) bool {
	return instance.Secure || p.tls.Enabled
}

func valueOr[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}
