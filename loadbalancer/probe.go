package loadbalancer

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rollcall/rollcall/internal/deadline"
)

const (
	// probeTimeout is added to the freeze timeout, so that a late answer still counts.
	probeTimeout     = 2 * time.Second
	firstReviveDelay = 100 * time.Millisecond
	maxReviveDelay   = 3 * time.Second
)

// probe is one request for a sign of life, shared by all who want to know.
type probe struct {
	done    chan struct{}
	took    time.Duration // 0 unless it was answered; set before done is closed
	expired bool          // likewise: it ran out of time
}

// probe returns the probe that is under way, or starts one. The protocol must have a Probe.
func (e *Endpoint) probe() *probe {
	e.mu.Lock()
	defer e.mu.Unlock()
	if running := e.probing.Load(); running != nil {
		return running
	}
	started := &probe{done: make(chan struct{})}
	e.probing.Store(started)
	if !e.peer.balancer.spawn(func() { e.runProbe(started) }) {
		e.probing.Store(nil)
		close(started.done)
	}
	return started
}

func (e *Endpoint) runProbe(running *probe) {
	b := e.peer.balancer
	ctx, cancel := context.WithTimeout(b.life, e.peer.policy.freezeTimeout+probeTimeout)
	defer cancel()
	began := b.now()
	switch err := e.peer.binding.protocol.Probe(ctx, e); {
	case err == nil:
		running.took = max(1, b.now()-began)
		e.suspect.Store(false)
		e.restoreIf(func(state State, since time.Duration) bool { return state == Frozen || state == Down && began >= since })
	case ctx.Err() == nil && e.State() != Frozen:
		e.eject(Down, began, err.Error())
	}
	running.expired = running.took == 0 && errors.Is(ctx.Err(), context.DeadlineExceeded)
	e.probing.Store(nil)
	close(running.done)
	e.releaseIfRetired()
}

// revive probes an endpoint that is down or frozen until it is neither, so that no call has to.
func (e *Endpoint) revive() {
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.MaxInterval = firstReviveDelay, maxReviveDelay
	for deadline.Sleep(e.peer.life, delays.NextBackOff()) && e.needsReviving() {
		<-e.probe().done
	}
}

func (e *Endpoint) needsReviving() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.ejection.reviving = e.State() >= Down && !e.retired.Load()
	return e.ejection.reviving
}

// provesDown probes the endpoint, and reports whether it turns out to be gone.
func (e *Endpoint) provesDown(ctx context.Context) bool {
	if e.peer.binding.protocol.Probe != nil {
		select {
		case <-e.probe().done:
		case <-time.After(e.peer.policy.freezeTimeout):
		case <-ctx.Done():
		}
	}
	return e.State() >= Down
}
