package consul

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// nodesToVerify bounds the requests that one change costs. A wipe shows on any node.
const nodesToVerify = 3

var errMissed = errors.New("instances went missing after an agent had failed")

// checkRemovals returns an error if instances are missing from the new list through
// Consul's doing and not their own: an outage that this watch did not see, or the
// loss of the agent that held them. They may well be serving still.
func (w *watch) checkRemovals(ctx context.Context, listed listing) error {
	suspects := map[node]bool{}
	for who, e := range w.listed {
		if listed[who] != nil {
			continue
		}
		if w.agents.failures.Load() != w.failures {
			return errMissed
		}
		if e.hasAgent() {
			suspects[e.Node] = true
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	for _, got := range w.answers {
		for i := range got.entries {
			e := &got.entries[i]
			if suspects[e.Node] && e.health() == agentGone {
				return fmt.Errorf("the agent on node %q has failed", e.Node.Node)
			}
			delete(suspects, e.Node)
		}
	}
	verified := 0
	for suspect := range suspects {
		if err := w.verify(ctx, suspect); err != nil {
			return err
		}
		if verified++; verified == nodesToVerify {
			break
		}
	}
	return nil
}

// verify returns an error unless the node has been in the catalog all along.
func (w *watch) verify(ctx context.Context, known node) error {
	var nodes []node
	query := w.query(ctx)
	query.Filter = "Node == " + strconv.Quote(known.Node)
	err := w.read(ctx, func(a *agent) error {
		_, err := a.reads.Raw().Query("/v1/catalog/nodes", &nodes, query)
		return err
	})
	if err == nil && !slices.Contains(nodes, known) {
		return fmt.Errorf("node %q has left the catalog, or joined it anew", known.Node)
	}
	return err
}
