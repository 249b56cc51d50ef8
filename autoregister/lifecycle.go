package autoregister

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registration"
)

const listenTimeout = 10 * time.Second

// Start waits until the servers listen, builds the registration and, if the app is
// ready, registers. If it is not, or fail-fast is off, that happens in the background.
// A Start that fails leaves nothing behind.
func (a *AutoServiceRegistration) Start(ctx context.Context) error {
	a.mu.Lock()
	again := a.started || a.life.Err() != nil
	a.started = true
	a.mu.Unlock()
	if again {
		return errors.New("auto-registration starts only once")
	}
	err := a.untilStop(ctx, a.start)
	if err != nil {
		a.end()
		a.background.Wait()
	}
	return err
}

// untilStop runs a step with a context that Stop ends too, as Stop waits for its turn.
func (a *AutoServiceRegistration) untilStop(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.life, cancel)()
	return step(ctx)
}

func (a *AutoServiceRegistration) start(ctx context.Context) error {
	if a.identity.Service == "" || !a.config.Registers() {
		a.log.Info("not registering, as there is no service in the config or register is false")
		a.followReadiness(ctx)
		return nil
	}
	if err := a.build(ctx); err != nil {
		return err
	}
	a.followReadiness(ctx)
	if a.config.FailsFast() {
		ctx, cancel := deadline.Within(ctx, deadline.Registry)
		defer cancel()
		if err := a.reconcile(ctx); err != nil {
			return err
		}
	}
	a.spawn(a.keepReconciled)
	return nil
}

// spawn starts a goroutine that Stop ends and waits for, unless Stop has begun.
func (a *AutoServiceRegistration) spawn(run func()) {
	a.locked(func() {
		if a.life.Err() == nil {
			a.background.Go(run)
		}
	})
}

func (a *AutoServiceRegistration) build(ctx context.Context) error {
	a.mu.Lock()
	servers, customizers := slices.Clone(a.servers), slices.Clone(a.customizers)
	a.mu.Unlock()

	ctx, cancel := deadline.Within(ctx, listenTimeout)
	defer cancel()
	var endpoints []Endpoint
	for _, server := range servers {
		endpoint, err := server.Endpoint(ctx)
		if err != nil {
			return err
		}
		endpoints = append(endpoints, endpoint)
	}
	binding, err := a.bind(ctx, endpoints)
	if err != nil {
		return err
	}
	built, err := registration.New(ctx, a.identity, binding, customizers...)
	if err != nil {
		return err
	}
	if err := a.registry.Validate(built.Instance); err != nil {
		return err
	}
	a.locked(func() { a.current = built })
	a.log.Info("advertising", "service", built.Service, "address", built.Addr(), "reason", built.HostReason)
	if isLoopback(built.Host) && !binding.SameMachine {
		a.log.Info("only peers on this machine can reach a loopback address; for others, listen on :port or set advertise.host")
	}
	a.followServers(endpoints)
	return nil
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback()
}

// Stop leaves the registry, then waits while the servers serve the callers that
// have not heard yet. Stop the servers after it returns: it leaves them a part of
// the time that ctx has left. It may be called again, and while Start runs.
func (a *AutoServiceRegistration) Stop(ctx context.Context) error {
	if a.traffic.drained.Err() != nil {
		return nil
	}
	defer a.traffic.endDrain()
	longest := a.config.Drain.longest()
	if limit, ok := ctx.Deadline(); ok {
		longest = min(longest, drainBudget(time.Until(limit)))
	}
	end := time.Now().Add(longest)

	a.locked(a.end)
	// First, as it reaches Rollcall's callers sooner than the registry, which may be down.
	if current, err := a.Registration(); err == nil {
		mark := current.LeavingMark()
		a.traffic.mark.Store(&mark)
	}
	a.background.Wait()
	a.turn <- struct{}{} // Whoever holds it has just been cancelled.
	err := a.reconcileInTurn(ctx)
	<-a.turn

	a.mu.Lock()
	left := a.left
	a.mu.Unlock()
	if !left.IsZero() {
		a.drain(ctx, left, end)
	}
	return err
}
