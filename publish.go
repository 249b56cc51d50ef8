package rollcall

import (
	"context"
	"maps"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// publishing adds the metadata that callers route by, and tells the process's own balancer
// where it is. It does so at each write, so that both follow customizers and live changes.
type publishing struct {
	*registry.Combined
	node *Node
}

func (p publishing) Validate(instance registration.Instance) error {
	return p.Combined.Validate(p.node.balancer.Router().Publish(instance))
}

func (p publishing) Register(ctx context.Context, instance registration.Instance) error {
	p.node.balancer.SetPlace(p.node.labelled(instance).Metadata)
	return p.Combined.Register(ctx, p.node.balancer.Router().Publish(instance))
}

// labelled returns the process's instance as its balancer sees it: with the metadata that its registries add.
func (n *Node) labelled(self registration.Instance) registration.Instance {
	if n.registries == nil {
		return self
	}
	metadata := map[string]string{}
	for _, member := range n.registries.Members() {
		if labeler, ok := member.Driver().(registry.Labeler); ok {
			maps.Copy(metadata, labeler.OwnMetadata())
		}
	}
	maps.Copy(metadata, self.Metadata) // The process has the last word.
	self.Metadata = metadata
	return self
}
