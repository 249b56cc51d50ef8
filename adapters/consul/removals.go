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

var (
	errMissed = errors.New("instances went missing after an agent had failed")
	// errInDoubt marks a break that concerns some instances, while the registry as a whole works.
	errInDoubt = errors.New("instances that may still be serving are no longer listed")
)

// checkRemovals returns an error if instances are missing from the new list through
// Consul's doing and not their own: an outage, or the loss of the agent that held them.
func (w *watch) checkRemovals(ctx context.Context, listed listing) error {
	missing, suspects := map[identity]bool{}, map[node]bool{}
	for who, e := range w.listed {
		if listed[who] == nil {
			missing[who] = true
			if e.hasAgent() {
				suspects[e.Node] = true
			}
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if w.agents.failures.Load() != w.failures {
		return errMissed
	}
	resyncing := w.resyncing()
	for _, got := range w.answers {
		for i := range got.entries {
			e := &got.entries[i]
			if suspects[e.Node] && e.health() == agentGone {
				return fmt.Errorf("%w: the agent on node %q has failed", errInDoubt, e.Node.Node)
			}
			// A catalog that restarts first shows the checks as they were, and only then as they are.
			if resyncing && missing[e.identity()] {
				return fmt.Errorf("%w: their checks lapsed in the outage", errInDoubt)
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
		return fmt.Errorf("%w: node %q has left the catalog, or joined it anew", errInDoubt, known.Node)
	}
	return err
}
