package gossip

import (
	"context"
	"errors"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rollcall/rollcall/adapters/gossip/internal/phi"
	"github.com/rollcall/rollcall/adapters/gossip/internal/transport"
	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
)

const (
	// watched is how many of the next members on the ring each one watches, whatever the cluster's size.
	watched           = 2
	heartbeatInterval = 200 * time.Millisecond
	// phiThreshold is about 6 mean intervals. It can be low, as it only starts a check.
	phiThreshold = 2.5
	phiWindow    = 100
	phiLongest   = 2 * time.Second

	// Digests differ whenever news is on its way. They call for an exchange of states
	// once both have stood still for settledBeats, or have differed for restlessBeats.
	settledBeats  = 3
	restlessBeats = 25
)

// neighbour is a member that this one watches, by heartbeats and by a link.
type neighbour struct {
	beats    *phi.Window
	nextPing time.Duration
	awaited  bool // Only one answer to each round counts: a check's extra pings would lower the mean.
	unlink   context.CancelFunc

	digests           [2]uint64 // this side's and the neighbour's, at the last heartbeat
	differing, stable int       // heartbeats in a row
}

// watchNeighbours follows the ring, pings, and rates silences. n.mu is held.
func (n *node) watchNeighbours() {
	// A suspect does not count, so that a run of dead members is found in one sweep.
	peers, reach := n.peers(), 0
	for trusted := 0; reach < len(peers) && trusted < watched; reach++ {
		if n.checks[peers[reach].ID] == nil {
			trusted++
		}
	}
	peers = peers[:reach]
	for id, former := range n.neighbours {
		if !slices.Contains(peers, n.members[id]) {
			former.unlink()
			delete(n.neighbours, id)
		}
	}

	now := n.clock.now()
	for _, peer := range peers {
		id := peer.ID
		w := n.neighbours[id]
		if w == nil {
			ctx, unlink := context.WithCancel(n.life)
			w = &neighbour{beats: phi.NewWindow(phiWindow, heartbeatInterval, phiLongest, now), unlink: unlink}
			n.neighbours[id] = w
			n.spawn(func() { n.holdLink(ctx, id) })
		}
		if now >= w.nextPing {
			w.nextPing, w.awaited = now+heartbeatInterval-tickInterval/2, true
			n.send(id, wire.Message{Kind: wire.Ping})
		}
		if w.beats.Phi(now) > phiThreshold {
			n.suspect(id, silent)
		}
	}
}

// heartbeat takes a neighbour's answer, and repairs what gossip has missed. n.mu is held.
func (n *node) heartbeat(from wire.ID, digest uint64) {
	w := n.neighbours[from]
	if w == nil || !w.awaited {
		return
	}
	w.awaited = false
	w.beats.Beat(n.clock.now())
	if digests := [2]uint64{n.digest, digest}; digests != w.digests {
		w.digests, w.stable = digests, 0
	}
	if digest == n.digest {
		w.differing = 0
		return
	}
	w.differing++
	if w.stable++; w.stable == settledBeats+1 || w.differing%restlessBeats == 0 {
		n.startJoin(from.Addr)
	}
}

// holdLink keeps an idle stream open to a neighbour. Its machine closes that the
// moment the process dies, long before silence would tell.
func (n *node) holdLink(ctx context.Context, id wire.ID) {
	raise := func(why cause) {
		n.mu.Lock()
		defer n.mu.Unlock()
		if ctx.Err() == nil {
			n.suspect(id, why)
		}
	}
	retry := &backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 5 * time.Second}
	wasRefused := false // A firewall may refuse for ever, which is news only once.
	for {
		link, err := n.transport.Request(ctx, id, wire.Message{Kind: wire.Link})
		refused := errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, transport.ErrReplaced)
		if refused && !wasRefused {
			raise(gone)
		}
		wasRefused = refused
		if err == nil {
			_ = link.SetDeadline(time.Time{}) // If it is closed, the read says so.
			_, err = io.Copy(io.Discard, link)
			link.Close()
			// A container's address vanishes with it, so there may be no refusal to wait for.
			if err == nil || errors.Is(err, syscall.ECONNRESET) {
				raise(gone)
			} else {
				raise(silent)
			}
			retry.Reset()
		}
		if !n.sleep(ctx, retry.NextBackOff()) {
			return
		}
	}
}
