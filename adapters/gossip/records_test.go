package gossip

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters/gossip/internal/simnet"
	"github.com/rollcall/rollcall/adapters/gossip/internal/wire"
	"github.com/rollcall/rollcall/registration"
)

func TestUpdatesKeepTheirOrderAndTheLastArrives(t *testing.T) {
	for _, size := range []int{10, 60_000} {
		t.Run(fmt.Sprint(size, " bytes"), func(t *testing.T) {
			simulate(t, func(s *sim) {
				const last = 40
				members := s.form(5)
				owner := members[0]
				for _, p := range members[1:] {
					updates, err := p.Watch(s.Context(), "pay")
					s.must(err)
					go func() {
						highest := 0
						for snapshot := range updates {
							version, _ := strconv.Atoi(snapshot.Shared()[0].Metadata["version"])
							if version < highest {
								s.Errorf("version %d came after %d", version, highest)
							}
							highest = version
						}
					}()
				}
				s.network.Set(simnet.Faults{Loss: 0.2, Jitter: 150 * time.Millisecond})
				for version := 1; version <= last; version++ {
					s.must(owner.Register(s.Context(), owner.sized(version, size)))
					time.Sleep(60 * time.Millisecond)
				}
				s.agree(10*time.Second, members...)
				for _, p := range members {
					if !s.list(p)[0].Equal(owner.sized(last, size)) {
						s.Errorf("member %d lacks the last version", p.number)
					}
				}
			})
		})
	}
}

func TestDigestsRepairWhatGossipLost(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(5)
		members[0].locked(func(n *node) {
			s.must(n.put(members[0].sized(2, 0)))
			n.news.Reset()
		})
		s.agree(3*time.Second, members...)
	})
}

func TestJoinerHasEverythingAtItsFirstAnswer(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(6)
		var want []registration.Instance
		for i, p := range members {
			want = append(want, p.sized(2, i%2*50_000))
			s.must(p.Register(s.Context(), want[i]))
		}
		s.agree(5*time.Second, members...)
		if got := s.list(s.open(7)); !slices.EqualFunc(got, want, registration.Instance.Equal) {
			s.Errorf("a joiner's first list has %d of %d instances", len(got), len(want))
		}

		// The only seed has nobody to ask when it restarts, and must wait to be found.
		s.agree(time.Minute, s.all...) // First it passes on the news of the joiner.
		members[0].kill()
		s.agree(time.Minute, s.all[1:]...)
		if got := s.list(s.open(1)); !slices.EqualFunc(got, want[1:], registration.Instance.Equal) {
			s.Errorf("a restarted seed's first list has %d of %d instances", len(got), len(want)-1)
		}
	})
}

func TestSeedMayStartLast(t *testing.T) {
	simulate(t, func(s *sim) {
		first, second := s.start(3), s.start(2)
		time.Sleep(time.Minute)
		s.agree(0, first)
		s.agree(3*time.Second, first, second, s.start(1))
	})
}

func TestRestartWinsOverItsPast(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(3)
		past := members[2]
		// The past's clock was ahead, and it is frozen, so that it is still in every view.
		past.runAhead()
		s.agree(10*time.Second, members...)
		past.host.Freeze(time.Hour)

		restarted, moved := s.open(4), past.instance()
		moved.Port++
		s.must(restarted.Register(s.Context(), moved))
		hasMoved := func() bool { return s.list(members[1])[2].Equal(moved) }
		s.within(time.Second, "the new address replaces the old", hasMoved)
		s.agree(5*time.Second, members[0], members[1], restarted)
		if !hasMoved() {
			s.Error("the death of the past took the instance with it")
		}
	})
}

func TestRestartAtTheSameAddress(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(4)
		members[3].kill()
		members[3] = s.start(4)
		s.agree(time.Second, members...)
	})
}

func TestBurstCoalescesAndAFrozenMemberStallsNobody(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(4)
		owner := members[0]
		members[3].host.Freeze(time.Hour)
		before := owner.host.Sent()
		for version := range 1000 {
			s.must(owner.Register(s.Context(), owner.sized(version, 5000)))
		}
		if queued := owner.node.news.NumQueued(); queued != 1 {
			s.Errorf("%d messages are queued", queued)
		}
		s.within(time.Second, "the last update arrives", func() bool {
			return s.list(members[1])[0].Equal(owner.sized(999, 5000)) && s.list(members[2])[0].Equal(owner.sized(999, 5000))
		})
		if sent := owner.host.Sent() - before; sent > 100_000 {
			s.Errorf("5 MB of updates took %d bytes", sent)
		}
	})
}

func TestLimitsOfOneMember(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(2)
		for _, limit := range []struct{ size, fits int }{{60_000, 17}, {0, wire.MaxRecords - 1}} {
			var err error
			var added []registration.Instance
			members[0].locked(func(n *node) {
				for err == nil {
					instance := members[0].sized(1, limit.size)
					instance.ID = fmt.Sprint("more", len(added))
					if err = n.put(instance); err == nil {
						added = append(added, instance)
					}
				}
			})
			if !errors.Is(err, registration.ErrInvalid) || len(added) != limit.fits {
				s.Fatalf("%d instances fitted, want %d; then: %v", len(added), limit.fits, err)
			}
			s.agree(2*time.Second, members...)
			if got := len(s.list(members[1])); got != limit.fits+2 {
				s.Errorf("%d instances arrived, want %d", got, limit.fits+2)
			}
			members[0].locked(func(n *node) {
				for _, instance := range added {
					n.remove(keyOf(instance))
				}
			})
		}
	})
}

func TestUnreadableRecordHidesOnlyItself(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(2)
		members[0].locked(func(n *node) {
			entry := n.self.Entry
			entry.Records = append([][]byte{[]byte(`{"v":99}`), []byte("?")}, entry.Records...)
			n.publish(entry, n.self.instances)
		})
		s.agree(time.Second, members...)
		if got := s.list(members[1]); len(got) != 2 {
			s.Errorf("the instances are %v", got)
		}
	})
}
