package autoregister

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/internal/deadline"
)

// followReadiness starts following the app's checks, and waits for their first
// result, so that an app which is ready is registered when its start returns.
func (a *AutoServiceRegistration) followReadiness(ctx context.Context) {
	follow := a.readinessSource()
	if follow == nil {
		a.locked(func() { a.ready = true })
		return
	}
	ctx, firstResult := deadline.Within(ctx, deadline.Registry)
	defer firstResult()
	a.spawn(func() {
		follow(func(err error) {
			a.setReady(err)
			firstResult()
		})
	})
	<-ctx.Done()
}

// readinessSource returns what reports each change of readiness until Stop, or nil if there are no checks.
func (a *AutoServiceRegistration) readinessSource() func(changed func(error)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	instance, checks, cfg := a.current.Instance, slices.Clone(a.checks), a.config.Readiness
	if a.monitor != nil {
		return func(changed func(error)) { a.monitor.Follow(a.life, instance, changed) }
	}
	if len(checks) == 0 {
		return nil
	}
	options := health.Options{
		Interval: cfg.interval(), MaxInterval: cfg.interval(), Timeout: cmp.Or(cfg.Timeout, 2*time.Second),
		Failures: int(cfg.Threshold), Passes: int(cfg.Threshold),
		CountEveryFailure: true,
	}
	return func(changed func(error)) { health.Follow(a.life, allOf(checks), options, changed) }
}

func (a *AutoServiceRegistration) setReady(failure error) {
	if failure != nil {
		a.log.Warn("not ready", "error", failure)
	} else {
		a.log.Info("ready")
	}
	a.locked(func() {
		a.ready = failure == nil
		a.nudge()
	})
}

func allOf(checks []health.Checker) health.Func {
	return func(ctx context.Context) error {
		for _, check := range checks {
			if err := check.Check(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}
