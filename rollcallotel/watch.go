package rollcallotel

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/loadbalancer"
)

const (
	hiddenState       = "hidden"
	unregisteredState = "unregistered"
)

// Every state is reported, also at zero, so that an alert has a series to look at.
var (
	instanceStates     = []string{"healthy", "leaving", "failing", "down", "frozen", hiddenState}
	registrationStates = []string{"up", "down", "out_of_service", unregisteredState}
)

// gauges read a node's state from memory at each collection.
type gauges struct {
	node      *rollcall.Node
	services  *vocabulary
	instances metric.Int64ObservableUpDownCounter
	status    metric.Int64ObservableUpDownCounter
	ready     metric.Int64ObservableGauge
	staleness metric.Float64ObservableGauge
}

// Watch reports the node's lists, readiness and registration, until the result is unregistered.
func (t *Telemetry) Watch(node *rollcall.Node) (metric.Registration, error) {
	g := &gauges{node: node, services: &t.services}
	var errs [4]error
	g.instances, errs[0] = t.meter.Int64ObservableUpDownCounter("rollcall.instance.count", metric.WithUnit("{instance}"),
		metric.WithDescription("Listed instances of a called service, by what this process knows of them."))
	g.staleness, errs[1] = t.meter.Float64ObservableGauge("rollcall.list.staleness", metric.WithUnit("s"),
		metric.WithDescription("Time since a service's list was last the registry's own. It is 0 for a fresh list."))
	g.status, errs[2] = t.meter.Int64ObservableUpDownCounter("rollcall.registration.status", metric.WithUnit("{registration}"),
		metric.WithDescription("1 for the state of this process's record in a registry, and 0 for the others."))
	g.ready, errs[3] = t.meter.Int64ObservableGauge("rollcall.ready",
		metric.WithDescription("1 while this process has started, passes its readiness checks and is not stopping."))
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("cannot make Rollcall's gauges: %w", err)
	}
	return t.meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		g.observeLists(observer)
		g.observeSelf(observer)
		return nil
	}, g.instances, g.staleness, g.status, g.ready)
}

// list sums up the services that share one label.
type list struct {
	byState   map[string]int64
	staleness time.Duration
}

func (l *list) add(service loadbalancer.ServiceView) {
	if !service.StaleSince.IsZero() {
		l.staleness = max(l.staleness, time.Since(service.StaleSince))
	}
	for _, instance := range service.Instances {
		if instance.Hidden != "" {
			l.byState[hiddenState]++
		} else {
			l.byState[instance.State.String()]++
		}
	}
}

func (g *gauges) observeLists(observer metric.Observer) {
	lists := map[target]*list{}
	for _, service := range g.node.Balancer().Inspect() {
		key := target{service.Protocol, g.services.label(service.Service, service.Configured || len(service.Instances) > 0)}
		if lists[key] == nil {
			lists[key] = &list{byState: map[string]int64{}}
		}
		lists[key].add(service)
	}
	for key, list := range lists {
		observer.ObserveFloat64(g.staleness, list.staleness.Seconds(), metric.WithAttributes(key.attributes()...))
		for _, state := range instanceStates {
			observer.ObserveInt64(g.instances, list.byState[state], metric.WithAttributes(key.attributes(stateKey.String(state))...))
		}
	}
}

func (g *gauges) observeSelf(observer metric.Observer) {
	observer.ObserveInt64(g.ready, oneIf(g.node.Auto().Ready()))
	own, err := g.node.Auto().Registration()
	if err != nil {
		return
	}
	for _, member := range g.node.Registries().Members() {
		if member.ReadOnly() {
			continue
		}
		current := unregisteredState
		if status, err := member.OwnStatus(own.Instance); err == nil {
			current = strings.ToLower(status.String())
		}
		for _, state := range registrationStates {
			observer.ObserveInt64(g.status, oneIf(state == current), metric.WithAttributes(registryKey.String(member.String()), stateKey.String(state)))
		}
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
