package gossip

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/adapters/gossip/internal/simnet"
	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
	"github.com/rollcall/rollcall/registry"
)

// The limits here are in simulated time. They tell which mechanism acted, not how fast the code is.

func TestFailedMemberGoes(t *testing.T) {
	faults := map[string]struct {
		inflict func(*sim, *process)
		limit   time.Duration
	}{
		"killed, by its link": {func(_ *sim, p *process) { p.kill() }, time.Second},
		"killed with its address": {func(s *sim, p *process) {
			p.host.Close()
			synctest.Wait()
			s.network.Set(apart(p))
		}, time.Second},
		"frozen, by its silence": {func(_ *sim, p *process) { p.host.Freeze(time.Hour) }, 3 * time.Second},
		"cut off":                {func(s *sim, p *process) { s.network.Set(apart(p)) }, 3 * time.Second},
	}
	for name, fault := range faults {
		for _, size := range []int{2, 8} {
			t.Run(fmt.Sprint(name, "/", size), func(t *testing.T) {
				simulate(t, func(s *sim) {
					members := s.form(size)
					events := s.record(members[1])
					fault.inflict(s, members[0])
					s.agree(fault.limit, members[1:]...)
					s.had(events, "dead 1")
					if got := s.list(members[1]); len(got) != size-1 {
						s.Errorf("the instances are %v", got)
					}
				})
			})
		}
	}
}

func TestLoneSurvivorNeedsNoWitness(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(6)
		for _, p := range members[1:] {
			p.host.Close()
		}
		s.agree(2*time.Second, members[0])
	})
}

func TestLossAndShortPausesKillNobody(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(5)
		events := s.record(members...)
		s.network.Set(simnet.Faults{Loss: 0.1, Jitter: 20 * time.Millisecond})
		for i := range 60 {
			members[i%5].host.Freeze(500 * time.Millisecond)
			time.Sleep(time.Second)
		}
		s.had(events)
	})
}

func TestPausedObserversBlameNobody(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(4)
		events := s.record(members...)
		// The whole machine stalls, and its processes wake one by one.
		for i, p := range members {
			p.host.Freeze(20*time.Second + time.Duration(i)*300*time.Millisecond)
		}
		time.Sleep(30 * time.Second)
		s.had(events)
	})
}

func TestWitnessesClearAMemberBehindABadLink(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(3) // so each watches both others
		events := s.record(members...)
		a, b := addrOf(2).Addr(), addrOf(3).Addr()
		s.network.Set(simnet.Faults{Cut: func(from, to netip.Addr) bool { return from == a && to == b || from == b && to == a }})
		time.Sleep(time.Minute)
		s.had(events)

		// Even a large change gets around it.
		s.must(members[1].Register(s.Context(), members[1].sized(2, 5000)))
		s.agree(10*time.Second, members...)
	})
}

func TestWronglyAccusedMemberClearsItself(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(5)
		accuser, others := s.record(members[0]), s.record(members[1:]...)
		members[0].locked(func(n *node) { n.convict(n.members[members[2].node.id], silent) })
		s.agree(2*time.Second, members...)
		s.had(others)
		if got := accuser(); len(got) > 0 && !slices.Equal(got, []string{"dead 3", "alive 3"}) {
			s.Errorf("the accuser had %q", got)
		}
	})
}

func TestThawedMemberReturns(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(4)
		events, own := s.record(members[0]), s.record(members[3])
		members[3].host.Freeze(time.Minute)
		time.Sleep(time.Minute)
		s.agree(2*time.Second, members...)
		s.had(events, "dead 4", "alive 4")
		s.had(own)
	})
}

func TestPartitionHeals(t *testing.T) {
	for name, split := range map[string]struct {
		size, side int
		length     time.Duration
	}{
		"briefly":                     {10, 5, 3 * time.Second},
		"for a minute":                {10, 3, time.Minute},
		"two and two, past purging":   {4, 2, tombstoneLife + time.Minute},
		"one and three, past purging": {4, 1, tombstoneLife + time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(s *sim) {
				// The seed leaves, so only the memory of lost members can heal the split.
				members := s.form(split.size + 1)
				s.must(members[0].Close(s.Context()))
				members = members[1:]
				left, right := members[:split.side], members[split.side:]
				events := s.record(right...)

				s.network.Set(apart(left...))
				time.Sleep(split.length)
				if split.length >= time.Minute {
					s.agree(0, left...)
					s.agree(0, right...)
					if !s.view(left[0]).IsCoordinator() || !s.view(right[0]).IsCoordinator() {
						s.Error("each side should have its oldest member as coordinator")
					}
				}
				if split.length > tombstoneLife {
					right[0].locked(func(n *node) {
						if len(n.members) != len(right) {
							s.Errorf("%d entries are left, want %d", len(n.members), len(right))
						}
					})
				}
				s.must(left[0].Register(s.Context(), left[0].sized(2, 0)))
				s.network.Set(simnet.Faults{})
				s.agree(10*time.Second, members...)

				time.Sleep(10 * time.Second)
				s.agree(0, members...)
				for _, event := range events() {
					if slices.ContainsFunc(right, func(p *process) bool { return event == fmt.Sprint("dead ", p.number) }) {
						s.Errorf("one side took the other's word on its own members: %s", event)
					}
				}
				if s.view(right[0]).Coordinator().Name != left[0].node.id.String() {
					s.Error("the oldest member is not the coordinator again")
				}
			})
		})
	}
}

func TestCutOffMemberKeepsItsListsForTheGrace(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(4)
		updates, err := members[3].Watch(s.Context(), "pay")
		s.must(err)
		<-updates
		s.network.Set(apart(members[3]))
		s.agree(10*time.Second, members[3])

		latestAfter := func(d time.Duration) registry.Snapshot {
			time.Sleep(d)
			return <-updates
		}
		if kept := latestAfter(10 * time.Second); kept.Len() != 4 || kept.StaleSince.IsZero() {
			s.Errorf("during the grace there are %d instances, stale since %v", kept.Len(), kept.StaleSince)
		}
		if own := latestAfter(time.Minute); own.Len() != 1 {
			s.Errorf("after the grace there are %d instances", own.Len())
		}
	})
}

func TestDepartedMemberStaysGone(t *testing.T) {
	for name, depart := range map[string]func(*sim, *process){
		"leave": func(s *sim, p *process) { s.must(p.Close(s.Context())) },
		"dead":  func(_ *sim, p *process) { p.kill() },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(s *sim) {
				members := s.form(3)
				var late wire.Message
				members[2].locked(func(n *node) { late = n.self.asNews() })
				late.Entries[0].Version++ // an update that was still on its way
				depart(s, members[2])
				s.agree(time.Second, members[:2]...)

				newcomer := s.start(4)
				s.agree(time.Second, members[0], members[1], newcomer)
				events := s.record(members[0], newcomer)
				members[1].node.send(members[0].node.id, late)
				members[1].node.send(newcomer.node.id, late)
				time.Sleep(time.Second)
				s.had(events)
			})
		})
	}
}

func TestSleeperDoesNotBringBackTheDeparted(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(3)
		events := s.record(members[0])
		s.network.Set(apart(members[1]))
		members[1].host.Freeze(tombstoneLife + time.Minute)
		s.must(members[2].Close(s.Context()))
		time.Sleep(tombstoneLife + 30*time.Second)
		events()

		s.network.Set(apart(members[2])) // Its machine is gone, so no closed link tells the sleeper.
		s.agree(time.Minute, members[:2]...)
		time.Sleep(5 * time.Second)
		s.had(events, "join 2")
	})
}
