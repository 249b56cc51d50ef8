package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// ErrNotFollowed means that the process has not called the service of late, and so has no view of it.
var ErrNotFollowed = errors.New("this process has made no recent call")

// ExplainFollowed is [Binding.Explain] for a service that is being followed already,
// so a stranger's question starts no watch. An empty protocol means any, HTTP first.
func (b *Balancer) ExplainFollowed(ctx context.Context, protocol string, call Call) (Explanation, error) {
	b.mu.Lock()
	bindings := slices.Clone(b.bindings)
	b.mu.Unlock()
	bindings = slices.DeleteFunc(bindings, func(binding *Binding) bool {
		return (*binding.peers.Load())[call.Service] == nil || protocol != "" && binding.protocol.Name != protocol
	})
	if len(bindings) == 0 {
		return Explanation{}, fmt.Errorf("%w to %.80q", ErrNotFollowed, call.Service)
	}
	overHTTP := slices.IndexFunc(bindings, func(binding *Binding) bool { return binding.protocol.Name == "http" })
	return bindings[max(overHTTP, 0)].Explain(ctx, call)
}

// Followed returns the IDs of the services that are being followed, sorted.
func (b *Balancer) Followed() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var services []string
	for _, binding := range b.bindings {
		for service := range *binding.peers.Load() {
			services = append(services, service)
		}
	}
	slices.Sort(services)
	return slices.Compact(services)
}
