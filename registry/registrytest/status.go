package registrytest

import (
	"errors"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// The instance is the only one of its service: some servers are loath to show that as down.
func ownerStatus(s *suite) {
	instance := s.instance(1)
	owner := s.started(instance)
	w := s.watch(s.client(), s.service)
	w.sees(instance)
	for _, status := range []registration.Status{registration.StatusDown, registration.StatusOutOfService} {
		s.must(owner.SetStatus(s.ctx(), instance, status))
		w.shows(instance, status, s.Cannot.ShowStatus)
		s.reportsStatus(owner, instance, status)

		s.must(owner.SetStatus(s.ctx(), instance, registration.StatusUp))
		w.sees(instance)
		s.reportsStatus(owner, instance, registration.StatusUp)
	}
}

func operatorOutranksOwner(s *suite) {
	instance, witness := s.instance(1), s.instance(2)
	owner, operator := s.started(instance), s.client()
	w := s.watch(operator, s.service)
	w.sees(instance)

	err := operator.SetOutOfService(s.ctx(), instance, true)
	if _, operates := operator.Driver().(registry.Operator); !operates && errors.Is(err, errors.ErrUnsupported) {
		s.Skip("the driver is no Operator")
	}
	s.must(err)
	w.shows(instance, registration.StatusOutOfService, operator.Traits().HidesOutOfService)
	s.reportsStatus(owner, instance, registration.StatusOutOfService)

	// Once the witness, written afterwards, shows, so does whatever the owner did.
	instance.Metadata = map[string]string{"version": "2"}
	s.must(owner.Register(s.ctx(), instance))
	s.must(owner.SetStatus(s.ctx(), instance, registration.StatusDown))
	s.must(owner.SetStatus(s.ctx(), instance, registration.StatusUp))
	if !s.Cannot.KeepOperatorMark {
		s.must(owner.Deregister(s.ctx(), instance))
		s.must(owner.Register(s.ctx(), instance))
	}
	s.must(owner.Register(s.ctx(), witness))
	w.sees(witness)
	s.reportsStatus(owner, instance, registration.StatusOutOfService)

	s.must(operator.SetOutOfService(s.ctx(), instance, false))
	w.sees(instance, witness)

	// An operator's edit never stops the owner from saying that it is down.
	s.must(owner.SetStatus(s.ctx(), instance, registration.StatusDown))
	w.sees(witness)
}
