package registrytest

import (
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

func deadOwnerExpires(s *suite) {
	living, dying := s.instance(1), s.instance(2)
	w := s.watch(s.started(living), s.service)
	w.sees(living)

	// Written past the Registry, the record is neither renewed nor removed at Close.
	doomed := s.client()
	writer, _ := doomed.Driver().(registry.Writer)
	s.must(writer.Put(s.ctx(), dying))
	w.sees(living, dying)
	s.must(doomed.Close(s.ctx()))
	w.sees(living)
}

func deletedRecordReturns(s *suite) {
	if s.Delete == nil {
		s.Skip("the harness has no Delete")
	}
	instance := s.instance(1)
	owner := s.started(instance)
	instance.Metadata = map[string]string{"version": "latest"}
	s.must(owner.Register(s.ctx(), instance))
	s.lists(owner, s.service, instance)

	s.Delete(s.T, instance)
	s.lists(owner, s.service, instance)
	s.watch(s.client(), s.service).sees(instance)
}

func wipeLosesNothing(s *suite) {
	if s.Wipe == nil {
		s.Skip("the harness has no Wipe")
	}
	first, second, late := s.instance(1), s.instance(2), s.instance(3)
	first.Metadata, first.Ports = map[string]string{"version": "1"}, map[string]int{registration.PortGRPC: 9090}
	owner := s.started(first)
	s.started(second)
	w := s.watch(s.client(), s.service)
	w.sees(first, second)

	// The same watch is read throughout, so that no moment with a shorter list goes unseen.
	shortest := make(chan int, 1)
	vigil := s.watch(s.client(), s.service)
	vigil.sees(first, second)
	go func() {
		least := 2
		for snapshot := range vigil.updates {
			least = min(least, len(up(snapshot.Instances())))
		}
		shortest <- least
	}()

	s.Wipe(s.T)
	s.lists(s.client(), s.service, first, second)
	s.must(owner.Register(s.ctx(), late))
	w.sees(first, second, late)
	vigil.stop()
	if least := <-shortest; least < 2 {
		s.Errorf("during the wipe a caller saw only %d of 2 instances", least)
	}

	// A removal is a fact again.
	s.must(owner.Close(s.ctx()))
	w.sees(second)
}
