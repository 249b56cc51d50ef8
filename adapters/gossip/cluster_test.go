package gossip

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/adapters/gossip/internal/simnet"
	"github.com/rollcall/rollcall/registry"
)

func TestEventsTellAMembersLife(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(3)
		events := s.record(members[0])
		p := s.open(4)
		all := append(members, p)
		s.agree(time.Second, all...)
		s.had(events, "join 4")

		s.must(p.Register(s.Context(), p.instance()))
		s.agree(time.Second, all...)
		s.had(events, "change 4")

		s.network.Set(apart(p))
		time.Sleep(10 * time.Second)
		s.had(events, "dead 4")

		s.network.Set(simnet.Faults{})
		s.agree(5*time.Second, all...)
		s.had(events, "alive 4")

		s.must(p.Driver().Close())
		s.had(events, "leave 4")
	})
}

func TestSlowReaderGetsTheNetChange(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(2)
		events, err := members[0].cluster.Events(s.Context())
		s.must(err)
		if first := <-events; describe(first) != "join 1" {
			s.Errorf("the first event is %s", describe(first))
		}
		for version := range 20 {
			s.must(members[1].Register(s.Context(), members[1].sized(version, 0)))
			s.agree(time.Second, members...)
		}
		s.must(s.start(3).Close(s.Context()))

		join, change := <-events, <-events
		if describe(join) != "join 2" || describe(change) != "change 2" || !change.Member.Instances[0].Equal(members[1].sized(19, 0)) {
			s.Errorf("got %+v and %+v", join, change)
		}
		change.Member.Instances[0].Metadata["version"] = "mine"
		if !s.list(members[0])[1].Equal(members[1].sized(19, 0)) {
			s.Error("a reader changed the registry's instance")
		}

		synctest.Wait()
		s.must(members[0].Close(s.Context()))
		if event, open := <-events; open {
			s.Errorf("got %s, want the channel closed", describe(event))
		}
		if _, err := members[0].cluster.View(s.Context()); !errors.Is(err, registry.ErrClosed) {
			s.Errorf("a view after Close gave %v", err)
		}
	})
}

func TestOldestMemberCoordinates(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(4)
		for len(members) > 0 {
			for i, p := range members {
				view := s.view(p)
				if view.Coordinator().Addr != members[0].node.id.Addr || view.IsCoordinator() != (i == 0) || len(view.Members) != len(members) {
					s.Fatalf("member %d has the view %+v", p.number, view)
				}
			}
			members[0].kill()
			members = members[1:]
			s.agree(time.Second, members...)
		}
	})
}
