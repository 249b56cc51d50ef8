package nacos_test

import (
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// protect gives the service the settings that the console does, under which
// Alibaba's server too shows instances as healthy when none is.
func (s *scene) protect() {
	s.admin(http.MethodPut, "service", url.Values{"protectThreshold": {"0"}, "ephemeral": {"true"}})
}

// goesDownAndUp checks that callers of both kinds lose the sole instance, and get it back as want.
func (s *scene) goesDownAndUp(owner *registry.Registry, instance, want registration.Instance) {
	s.Helper()
	w, java := s.watch(s.client(), s.service), s.spring()
	for _, status := range []registration.Status{registration.StatusDown, registration.StatusOutOfService} {
		must(s.T, owner.SetStatus(s.ctx(), instance, status))
		w.sees()
		java.calls()
		must(s.T, owner.SetStatus(s.ctx(), instance, registration.StatusUp))
		w.sees(want)
		java.calls(want)
	}
}

func downAsSoleInstance(s *scene) {
	instance := s.instance(1)
	owner := s.started(instance)
	s.protect()
	s.goesDownAndUp(owner, instance, instance)
}

func downAfterAnEdit(s *scene) {
	instance, edited := s.instance(1, "version", "1"), s.instance(1, "version", "1")
	edited.Weight = registration.WeightOf(5)
	owner := s.started(instance)
	s.editInConsole(s.spring().calls(instance)[0], 5, true)
	s.goesDownAndUp(owner, instance, edited)
	s.protect()
	s.goesDownAndUp(owner, instance, edited)
}

func downAndThenSole(s *scene) {
	down, sibling := s.instance(1), s.instance(2)
	other, owner, java := s.started(sibling), s.started(down), s.spring()
	s.protect()
	must(s.T, owner.SetStatus(s.ctx(), down, registration.StatusDown))
	java.calls(sibling)
	w := s.watch(s.client(), s.service)
	w.sees(sibling)
	must(s.T, other.Close(s.ctx()))
	java.calls()
	w.sees()
	for _, snapshot := range w.history() {
		if slices.ContainsFunc(up(snapshot), down.Equal) {
			s.Error("a caller saw the instance as up")
		}
	}
}

func operatorsWeightWins(s *scene) {
	instance := s.instance(1)
	instance.Weight = registration.WeightOf(3)
	owner, w := s.started(instance), s.watch(s.client(), s.service)
	shown, want := s.spring().calls(instance)[0], instance
	weights := []float64{0, 6, 1}
	if !s.alibaba {
		weights = weights[:2] // r-nacos ignores an edit to 1.
	}
	for _, weight := range weights {
		s.editInConsole(shown, weight, true)
		want.Weight = registration.WeightOf(weight)
		w.sees(want)
	}

	instance.Weight, instance.Metadata = registration.WeightOf(4), map[string]string{"version": "2"}
	want.Metadata = instance.Metadata
	must(s.T, owner.Register(s.ctx(), instance))
	w.sees(want)
	must(s.T, owner.Deregister(s.ctx(), instance))
	w.sees()
	must(s.T, owner.Register(s.ctx(), instance))
	w.sees(want)
}

func outOfServiceKeepsTheWeight(s *scene) {
	instance := s.instance(1)
	instance.Weight = registration.WeightOf(3)
	s.started(instance)
	operator := s.client("cluster=elsewhere")
	w := s.watch(operator, s.service)
	w.sees(instance)

	// Once it is hidden, an operator has only the address to go by.
	must(s.T, operator.SetOutOfService(s.ctx(), s.instance(1), true))
	w.sees()
	s.spring().calls()
	if hidden, err := s.client().Hidden(s.ctx(), s.service); err != nil || s.alibaba && (len(hidden) != 1 || hidden[0].ID != instance.ID) {
		s.Errorf("the hidden instances are %+v, %v", hidden, err)
	}
	must(s.T, operator.SetOutOfService(s.ctx(), s.instance(1), false))
	w.sees(instance)

	if err := operator.SetOutOfService(s.ctx(), s.instance(2), false); !errors.Is(err, registry.ErrNotRegistered) {
		s.Errorf("for an address with no instance got %v, want ErrNotRegistered", err)
	}
}

func grayNeverPassesForStable(s *scene) {
	stable, gray := s.instance(1, "version", "1", "lane", "main"), s.instance(1, "version", "2")
	owner, java, w := s.started(stable), s.spring(), s.watch(s.client(), s.service)
	s.editInConsole(java.calls(stable)[0], 1, true)
	must(s.T, owner.Close(s.ctx()))
	java.calls()
	w.sees()
	before := len(w.history())

	registered, successor, ctx := make(chan error, 1), s.client(), s.ctx()
	go func() { registered <- successor.Register(ctx, gray) }()
	var hosts []host
	for len(hosts) == 0 { // Without a pause, so as to catch the shortest moment.
		hosts = java.callable()
		must(s.T, ctx.Err())
	}
	if got := hosts[0].Metadata; *got["version"] != "2" || got["lane"] != nil {
		s.Errorf("Spring saw the gray instance as version %s", *got["version"])
	}
	must(s.T, <-registered)
	w.sees(gray)
	w.sawOnly(before, gray)
}

func liveChangeAfterAnEdit(s *scene) {
	instance := s.instance(1, "version", "1")
	owner, w := s.started(instance), s.watch(s.client(), s.service)
	s.editInConsole(s.spring().calls(instance)[0], 2, true)
	instance.Weight = registration.WeightOf(2)
	w.sees(instance)
	changed := s.instance(1, "version", "2")
	must(s.T, owner.Register(s.ctx(), changed))
	changed.Weight = instance.Weight
	w.sees(changed)
	w.neverLost(1)
}

// An operator takes an instance offline in the console, replaces it, and puts it back.
func deployedWhileOffline(s *scene) {
	if !s.alibaba {
		s.Skip("r-nacos forgets that an instance was offline when its process ends")
	}
	old, next := s.instance(1, "version", "1"), s.instance(1, "version", "2")
	owner, w := s.started(old), s.watch(s.client(), s.service)
	shown := s.spring().calls(old)[0]
	s.editInConsole(shown, 1, false)
	w.sees()
	must(s.T, owner.Close(s.ctx()))
	if status, err := s.started(next).Status(s.ctx(), next); err != nil || status != registration.StatusOutOfService {
		s.Errorf("the new process is %s, %v; want it out of service", status, err)
	}
	s.editInConsole(shown, 1, true)
	w.sees(next)
}
