package gossip

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters/gossip/internal/simnet"
)

// runAhead gives a member the generation of a clock that has since gone back an hour.
func (p *process) runAhead() {
	p.locked(func(n *node) {
		entry := n.self.Entry
		entry.Generation += uint64(time.Hour.Microseconds())
		n.publish(entry, n.self.instances)
	})
}

func TestRestartWinsOverAPastThatReturns(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(3)
		past := members[2]
		past.runAhead()
		s.agree(10*time.Second, members...)
		past.host.Freeze(20 * time.Second)
		s.agree(5*time.Second, members[:2]...)

		restarted, moved := s.open(4), past.instance()
		moved.Port++
		s.must(restarted.Register(s.Context(), moved))
		s.agree(time.Minute, s.all...)
		if got := s.list(members[1])[2]; !got.Equal(moved) {
			s.Errorf("the past's address is back: %v", got)
		}
	})
}

func TestMemberThatStartedAloneIsTheYoungestOnceItFindsTheCluster(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(3)
		for _, p := range members {
			p.runAhead()
		}
		s.network.Set(apart(members...))
		late := s.start(4)
		s.agree(0, late)
		s.view(late)

		s.network.Set(simnet.Faults{})
		s.agree(10*time.Second, s.all...)
		if view := s.view(members[1]); view.Members[3].Name != late.node.id.String() {
			s.Errorf("the youngest is %s, and the coordinator %s", view.Members[3].Addr, view.Coordinator().Addr)
		}
	})
}
