package gossip

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters/gossip/internal/simnet"
	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/registry"
)

func withKey(key string) func(*plan) { return func(p *plan) { p.key = config.NewSecret(key) } }

func TestKeysRotateWithoutDowntime(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(3)
		events := s.record(members...)
		for _, keys := range [][]string{{oldKey, newKey}, {newKey, oldKey}, {newKey}} {
			for _, p := range members {
				s.must(p.cluster.SetKeys(keys[0], keys[1:]...))
				time.Sleep(6 * time.Second)
			}
		}
		s.had(events)
		if _, err := s.open(4).List(s.Context(), "pay"); !errors.Is(err, registry.ErrDenied) || strings.Contains(err.Error(), oldKey) {
			s.Errorf("the old key gave %v, want ErrDenied", err)
		}
		s.agree(10*time.Second, append(members, s.start(5, withKey(newKey)))...)

		for _, bad := range []string{"", "short", oldKey + " " + newKey} {
			if err := members[0].cluster.SetKeys(bad); !errors.Is(err, registry.ErrConfig) {
				s.Errorf("the key %q gave %v", bad, err)
			}
		}
	})
}

func TestKeyFileIsFollowed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys")
	simulate(t, func(s *sim) {
		write := func(text string) {
			s.must(os.WriteFile(path, []byte(text), 0o600))
			time.Sleep(2 * keyRefresh)
		}
		write(oldKey)
		var o options
		s.must(config.DecodeYAML("test", []byte("{cluster: test, servers: [seed], key_file: '"+path+"'}"), &o))
		members := s.form(3, func(p *plan) { p.key = o.Key })
		events := s.record(members...)
		for _, text := range []string{oldKey + "\n" + newKey + "\n", "", "short", newKey + "\n" + oldKey, newKey} {
			write(text)
		}
		s.had(events)
		s.agree(10*time.Second, append(members, s.start(4, withKey(newKey)))...)
	})
}

func TestDeniedMemberJoinsOnceItsKeyIsAccepted(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(2)
		early := s.open(3, withKey(newKey+","+oldKey)) // It accepts the seed, which does not accept it.
		if err := early.Ping(s.Context()); !errors.Is(err, registry.ErrDenied) {
			s.Errorf("got %v, want ErrDenied", err)
		}
		for _, p := range members {
			s.must(p.cluster.SetKeys(oldKey, newKey))
		}
		s.agree(5*time.Second, append(members, early)...)
		s.must(early.Ping(s.Context()))
	})
}

func TestClusterNamesKeepApart(t *testing.T) {
	simulate(t, func(s *sim) {
		members := s.form(2)
		foreign := s.start(3, func(p *plan) { p.cluster = "other" })
		time.Sleep(10 * time.Second)
		s.agree(0, members...)
		s.agree(0, foreign)
	})
}

func TestReplayedAndDamagedPacketsChangeNothing(t *testing.T) {
	simulate(t, func(s *sim) {
		var mu sync.Mutex
		var captured [][]byte
		s.network.Set(simnet.Faults{Tap: func(_ netip.AddrPort, packet []byte) {
			mu.Lock()
			defer mu.Unlock()
			captured = append(captured, packet)
		}})
		members := s.form(3)
		s.network.Set(simnet.Faults{})
		mu.Lock()
		packets := slices.Clone(captured)
		mu.Unlock()
		host := members[0].instance().Host // long enough not to turn up in ciphertext by chance
		if slices.ContainsFunc(packets, func(packet []byte) bool { return strings.Contains(string(packet), host) }) {
			s.Error("a record was sent in the clear")
		}

		// With its tombstone collected, only the refusal of replays keeps the member out.
		s.must(members[2].Close(s.Context()))
		members = members[:2]
		time.Sleep(tombstoneLife + time.Second)
		members = append(members, s.start(3))
		s.agree(10*time.Second, members...)
		events := s.record(members...)
		for i, packet := range packets {
			damaged := slices.Clone(packet)
			damaged[i%len(damaged)] ^= 1
			for _, p := range members {
				for _, data := range [][]byte{packet, damaged, packet[:i%len(packet)]} {
					s.network.Inject(p.node.id.Addr, data)
				}
			}
			time.Sleep(time.Millisecond)
		}
		time.Sleep(5 * time.Second)
		s.had(events)
	})
}
