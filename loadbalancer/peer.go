package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/registry"
)

const (
	firstListTimeout = 5 * time.Second

	// A peer is dropped after this many checks that found it uncalled.
	idleCheckInterval = 15 * time.Second
	idleChecks        = int32(30 * time.Minute / idleCheckInterval)
	idleChecksIfEmpty = int32(time.Minute / idleCheckInterval)

	logWindow      = 10 * time.Second
	linesPerWindow = 10
)

// peer is one service as one binding knows it.
type peer struct {
	balancer *Balancer
	binding  *Binding
	service  string
	policy   *policy
	born     time.Duration

	life    context.Context
	stop    context.CancelFunc
	settled chan struct{} // closed once calls no longer wait for a first list

	view       atomic.Pointer[view] // nil until the registry has said something
	epoch      atomic.Uint64        // counts changes of health, each of which outdates the pools
	called     atomic.Bool          // since the last idle check
	idleChecks atomic.Int32
	inFlight   atomic.Int64 // counted only for a strategy that needs it
	countsLoad bool
	timesAll   bool          // something needs the time of every call
	favourites atomic.Uint32 // chosen so far by the same-instance strategy
	budget     budget

	logMu     sync.Mutex
	logSince  time.Duration
	logLines  int
	logMissed int
}

func newPeer(binding *Binding, service string) *peer {
	b := binding.balancer
	p := &peer{balancer: b, binding: binding, service: service, policy: b.policyOf(service), born: b.now(), settled: make(chan struct{})}
	p.life, p.stop = context.WithCancel(b.life)
	p.countsLoad = p.policy.strategyName == ConsistentHash
	p.timesAll = p.policy.strategyName == PeakEWMA || b.observer.Attempt != nil
	p.budget.start(p.policy.retryBudget)
	return p
}

// run follows the service until nobody calls it any more.
func (p *peer) run() {
	settle := sync.OnceFunc(func() { close(p.settled) })
	defer func() {
		p.stop()
		p.binding.forget(p)
		settle()
		if v := p.view.Load(); v != nil {
			for _, e := range v.endpoints {
				e.retire()
			}
		}
	}()
	snapshots, err := p.watch()
	if err != nil {
		p.apply(registry.Snapshot{Err: err})
		return
	}
	firstList := time.After(firstListTimeout)
	idle := time.NewTicker(idleCheckInterval)
	defer idle.Stop()
	for {
		select {
		case snapshot, open := <-snapshots:
			if !open { // The registry is closed, and its last list still serves.
				snapshots = nil
			} else {
				p.apply(snapshot)
			}
			if !open || snapshot.Listed() || errors.Is(snapshot.Err, registry.ErrDenied) {
				settle()
			}
		case <-firstList:
			settle()
		case <-idle.C:
			p.noteAnswers()
			if p.isIdle() {
				return
			}
		case <-p.life.Done():
			return
		}
	}
}

func (p *peer) watch() (<-chan registry.Snapshot, error) {
	switch {
	case p.policy.fixed != nil:
		fixed := make(chan registry.Snapshot, 1)
		fixed <- registry.NewSnapshot(*p.policy.fixed)
		return fixed, nil
	case p.policy.discovery != nil:
		return p.policy.discovery.Watch(p.life, p.registryName())
	case p.balancer.discovery == nil:
		return nil, fmt.Errorf("discovery is off, and services.%s.address is not set", p.service)
	}
	return p.balancer.discovery.Watch(p.life, p.registryName())
}

func (p *peer) registryName() string {
	return registry.InGroup(p.policy.group, cmp.Or(p.policy.name, p.service))
}

func (p *peer) isIdle() bool {
	if p.called.Swap(false) || p.policy.configured {
		p.idleChecks.Store(0)
		return false
	}
	checks := p.idleChecks.Add(1)
	v := p.view.Load()
	if v == nil || v.snapshot.Len() == 0 {
		return checks >= idleChecksIfEmpty
	}
	// A list that the registry could not give again is worth keeping.
	return checks >= idleChecks && v.snapshot.StaleSince.IsZero()
}

// listed returns the current view, once it has a list.
func (p *peer) listed(ctx context.Context) (*view, error) {
	var cause error
	select {
	case <-p.settled:
	case <-ctx.Done():
		cause = context.Cause(ctx)
	}
	v := p.view.Load()
	switch {
	case v != nil && v.listed:
		return v, nil
	case p.balancer.life.Err() != nil:
		return nil, ErrClosed
	case v != nil && v.snapshot.Err != nil && cause != nil:
		cause = fmt.Errorf("%w: %w", cause, v.snapshot.Err)
	case v != nil && v.snapshot.Err != nil:
		cause = v.snapshot.Err
	case cause == nil:
		cause = errors.New("the registry has not answered")
	}
	return nil, fmt.Errorf("%w of %s: %w", ErrNoList, p.service, cause)
}

// logChange writes a line about an endpoint, unless the service has had many of late.
func (p *peer) logChange(level slog.Level, message string, e *Endpoint, attrs ...slog.Attr) {
	if !p.balancer.log.Enabled(p.life, level) {
		return
	}
	p.logMu.Lock()
	defer p.logMu.Unlock()
	if now := p.balancer.now(); now-p.logSince > logWindow {
		p.logSince, p.logLines = now, 0
	}
	if p.logLines++; p.logLines > linesPerWindow {
		p.logMissed++
		return
	}
	attrs = append([]slog.Attr{
		slog.String("service", p.service), slog.String("protocol", p.binding.protocol.Name),
		slog.String("instance", e.record().ID), slog.String("address", e.addr),
	}, attrs...)
	if p.logMissed > 0 {
		attrs = append(attrs, slog.Int("changes_not_logged", p.logMissed))
		p.logMissed = 0
	}
	p.balancer.log.LogAttrs(p.life, level, message, attrs...)
}
