package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

const (
	parallelConnects = 128
	failuresShown    = 20
)

// target is one port of an instance that is up.
type target struct {
	service, id, address string
	err                  error
}

func (v Visit) checkServices(ctx context.Context) {
	const fix = "check that the credentials may read every service, or name the services to check"
	needed, names := v.Services, v.Services
	if len(needed) == 0 {
		all, err := v.Fleet.Names(ctx)
		if err != nil {
			v.Warn("services", err.Error(), fix)
		}
		for id, peer := range v.Config.Services {
			if peer.Address == "" {
				needed = append(needed, registry.InGroup(peer.Group, cmp.Or(peer.Name, id)))
			}
		}
		names = slices.Concat(all, needed)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	lists, err := v.Fleet.Each(ctx, names)
	if err != nil {
		v.Fail("services", err.Error(), fix)
		return
	}
	if len(names) == 0 {
		v.Warn("services", "no service is registered", v.Fleet.Suggest(ctx, ""))
	}
	var targets []target
	for i, name := range names {
		up := targetsOf(name, lists[i])
		switch targets = append(targets, up...); {
		case len(up) == 0 && len(lists[i]) > 0:
			report := v.Warn
			if slices.Contains(needed, name) {
				report = v.Fail
			}
			report("services", fmt.Sprintf("none of the %d instances of %q is up", len(lists[i]), name),
				"see rollcall ls: bring back one that is OUT_OF_SERVICE with rollcall status, and read the log of one that is DOWN")
		case len(up) == 0 && slices.Contains(needed, name):
			v.Fail("services", fmt.Sprintf("%q has no instances", name), v.Fleet.Suggest(ctx, name))
		}
	}
	if len(targets) > 0 {
		v.checkTargets(ctx, targets)
	}
}

func targetsOf(service string, instances []registration.Instance) (targets []target) {
	for _, instance := range instances {
		if instance.Status != registration.StatusUp {
			continue
		}
		addresses := map[string]bool{instance.Addr(): true}
		for name := range instance.Ports {
			addresses[instance.AddrOf(name)] = true
		}
		for _, address := range slices.Sorted(maps.Keys(addresses)) {
			targets = append(targets, target{service: service, id: instance.ID, address: address})
		}
	}
	return targets
}

// checkTargets goes in random order, so that a large fleet which runs out of time is sampled fairly.
func (v Visit) checkTargets(ctx context.Context, targets []target) {
	end := time.Now().Add(v.Fleet.Timeout)
	var connecting errgroup.Group
	connecting.SetLimit(parallelConnects)
	tried := 0
	for _, at := range rand.Perm(len(targets)) {
		if time.Now().After(end) || ctx.Err() != nil {
			break
		}
		tried++
		connecting.Go(func() error { targets[at].err = connect(ctx, targets[at].address); return nil })
	}
	_ = connecting.Wait() // Each failure is in its target.

	if tried < len(targets) {
		v.Warn("instances", fmt.Sprintf("there was time for only %d of %d addresses", tried, len(targets)), "raise --timeout, or name the services to check")
	}
	failed := slices.DeleteFunc(targets, func(t target) bool { return t.err == nil })
	for _, t := range failed[:min(len(failed), failuresShown)] {
		v.Fail("instances", fmt.Sprintf("%s of %s is listed as UP, but %s cannot be reached from here: %v", t.id, t.service, t.address, errors.Unwrap(t.err)), t.fix())
	}
	if more := len(failed) - failuresShown; more > 0 {
		v.Fail("instances", fmt.Sprintf("%d more addresses cannot be reached, of %d tried", more, tried), "if that is nearly all, run doctor from inside the services' network")
	} else if len(failed) == 0 {
		v.OK("instances", fmt.Sprintf("every address that is listed as UP accepts connections (%d tried)", tried))
	}
}

func (t target) fix() string {
	fix := connectFix(t.err, "if its process runs, it listens on another address or port")
	if address, _ := netip.ParseAddrPort(t.address); address.Addr().IsLoopback() {
		fix += "; a loopback address works only on its own machine"
	}
	return fix + ". Correct that instance's advertise.host and advertise.port; meanwhile rollcall status can take it out"
}
