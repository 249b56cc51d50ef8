package autoregister

import (
	"context"
	"errors"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registration"
)

const (
	deregisterTimeout = 2 * time.Second
	// refusedRetryInterval spaces out tries that the registry refuses. It retries other failures itself.
	refusedRetryInterval = 5 * time.Second
)

// keepReconciled acts on each change of readiness or of the instance, until Stop.
func (a *AutoServiceRegistration) keepReconciled() {
	refused := false
	for a.life.Err() == nil {
		round, endRound := context.WithCancel(a.life)
		a.locked(func() { a.nudge = endRound })
		var retry <-chan time.Time
		err := a.reconcile(round)
		if err != nil && round.Err() == nil {
			if !refused {
				a.log.Error("cannot register; trying again in the background", "error", err)
			}
			retry = time.After(refusedRetryInterval)
		}
		refused = retry != nil
		select {
		case <-retry:
		case <-round.Done():
		}
		endRound()
	}
}

// reconcile makes the registry agree with the present state.
func (a *AutoServiceRegistration) reconcile(ctx context.Context) error {
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return a.reconcileInTurn(ctx)
}

func (a *AutoServiceRegistration) reconcileInTurn(ctx context.Context) error {
	a.mu.Lock()
	instance, ready, registered := a.current.Instance, a.ready && !a.serverStopped, a.registered
	a.mu.Unlock()
	if !ready {
		instance.Status = registration.StatusDown
	}

	switch listed := a.life.Err() == nil && (ready || a.config.Readiness.KeepListed); {
	case listed && registered:
		return a.registry.Register(ctx, instance)
	case listed:
		return a.register(ctx, instance)
	case registered:
		a.deregister(ctx, instance)
	}
	return nil
}

func (a *AutoServiceRegistration) register(ctx context.Context, instance registration.Instance) error {
	again := a.refused
	if !again {
		a.emit(BeforeRegister, instance, nil)
	}
	err := a.registry.Register(ctx, instance)
	switch {
	case err == nil:
		a.refused = false
		a.locked(func() { a.registered = true })
		a.log.Info("registered", "service", instance.Service, "instance", instance.ID)
	case ctx.Err() == nil:
		a.refused = true
	case errors.Is(ctx.Err(), context.Canceled):
		_ = a.remove(ctx, instance) // The write may have landed, and callers may have seen it.
	}
	if !again || err == nil {
		a.emit(AfterRegister, instance, err)
	}
	return err
}

// deregister cannot fail: a record that is no longer renewed expires.
func (a *AutoServiceRegistration) deregister(ctx context.Context, instance registration.Instance) {
	a.emit(BeforeDeregister, instance, nil)
	err := a.remove(ctx, instance)
	if err != nil {
		a.log.Warn("could not deregister; the record will expire", "error", err)
	} else {
		a.log.Info("deregistered", "service", instance.Service, "instance", instance.ID)
	}
	a.emit(AfterDeregister, instance, err)
}

// remove outlasts ctx, which Stop or a change ends, as the drain counts from the record's removal.
func (a *AutoServiceRegistration) remove(ctx context.Context, instance registration.Instance) error {
	ctx, cancel := deadline.ForCleanup(ctx, deregisterTimeout)
	defer cancel()
	err := a.registry.Deregister(ctx, instance)
	a.locked(func() { a.registered, a.left = false, time.Now() })
	return err
}
