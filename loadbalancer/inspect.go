package loadbalancer

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/registration"
)

// ServiceView is what the balancer knows of one service, as one protocol calls it.
type ServiceView struct {
	// Service is the service ID.
	Service string `json:"service"`
	// Protocol is "http", "tcp", or the name of another [Protocol].
	Protocol string `json:"protocol"`
	// Configured says that the config names the service.
	Configured bool `json:"configured,omitempty"`
	// Strategy is the name of the strategy in use.
	Strategy string `json:"strategy"`
	// Listed says that the registry has given a list, even an empty one.
	Listed bool `json:"listed"`
	// StaleSince is when the list stopped being the registry's own, or zero.
	StaleSince time.Time `json:"stale_since,omitzero"`
	// Error says why the registry cannot be read at the moment.
	Error string `json:"error,omitempty"`
	// Instances holds every listed instance, in order of ID.
	Instances []InstanceView `json:"instances"`
}

// InstanceView is what the balancer knows of one instance.
type InstanceView struct {
	// Instance is a copy of its record.
	Instance registration.Instance `json:"instance"`
	// Kept says that it is listed only by grace after an outage.
	Kept bool `json:"kept,omitempty"`
	// Hidden says why it takes no call at all, such as "status DOWN". The fields below are then zero.
	Hidden string `json:"hidden,omitempty"`
	// Share is its part of the service's answers in the last 15 to 30 seconds, from 0 to 1.
	Share float64 `json:"share"`
	// Latency is as [Endpoint.Latency] returns it.
	Latency time.Duration `json:"latency_ns"`
	// InFlight is as [Endpoint.InFlight] returns it.
	InFlight int `json:"in_flight"`
	// State is its health.
	State State `json:"state"`
	// Reason says why it is not healthy.
	Reason string `json:"reason,omitempty"`
	// EjectedSince is when it entered its state, unless that is healthy.
	EjectedSince time.Time `json:"ejected_since,omitzero"`
	// NextTrial is when a call may try it again. It is zero if probes do that instead.
	NextTrial time.Time `json:"next_trial,omitzero"`
}

// Inspect returns the services that are being followed, in order of ID and protocol.
// It changes nothing, and the result is the caller's own.
func (b *Balancer) Inspect() []ServiceView {
	b.mu.Lock()
	bindings := slices.Clone(b.bindings)
	b.mu.Unlock()
	views := []ServiceView{}
	for _, binding := range bindings {
		for _, p := range *binding.peers.Load() {
			views = append(views, p.inspect())
		}
	}
	slices.SortStableFunc(views, func(a, b ServiceView) int {
		return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.Protocol, b.Protocol))
	})
	return views
}

func (p *peer) inspect() ServiceView {
	service := ServiceView{Service: p.service, Protocol: p.binding.protocol.Name, Strategy: p.policy.strategyName, Instances: []InstanceView{}}
	service.Configured = p.policy.configured
	v := p.view.Load()
	if v == nil {
		return service
	}
	service.Listed, service.StaleSince = v.snapshot.Listed(), v.snapshot.StaleSince
	if v.snapshot.Err != nil {
		service.Error = v.snapshot.Err.Error()
	}
	service.Instances = make([]InstanceView, 0, v.snapshot.Len())
	answers, next := 0.0, 0
	for _, record := range v.snapshot.Shared() {
		instance := InstanceView{Instance: record.Clone(), Kept: v.snapshot.Kept(record.ID)}
		if next < len(v.up) && v.up[next] == record {
			v.endpoints[next].describe(&instance)
			answers += instance.Share
			next++
		} else {
			instance.Hidden = p.whyHidden(record)
		}
		service.Instances = append(service.Instances, instance)
	}
	for i := range service.Instances {
		service.Instances[i].Share /= max(answers, 1)
	}
	return service
}

// describe fills in the view, with a share that is yet to be divided by the total.
func (e *Endpoint) describe(view *InstanceView) {
	before := e.answered[1].Load()
	view.Share = float64(e.answers() - before)
	view.Latency, view.InFlight = e.Latency(), e.InFlight()
	e.mu.Lock()
	defer e.mu.Unlock()
	if view.State = e.State(); view.State == Healthy {
		return
	}
	born := e.peer.balancer.born
	view.Reason, view.EjectedSince = e.ejection.reason, born.Add(e.ejection.since)
	if trial := time.Duration(e.trialAt.Load()); trial != never {
		view.NextTrial = born.Add(trial)
	}
}

// noteAnswers moves on the window over which shares are shown.
func (p *peer) noteAnswers() {
	if v := p.view.Load(); v != nil {
		for _, e := range v.endpoints {
			e.answered[1].Store(e.answered[0].Swap(e.answers()))
		}
	}
}
