package gossip

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/rollcall/rollcall/adapters/gossip/internal/simnet"
	"github.com/rollcall/rollcall/adapters/gossip/internal/transport"
	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

const (
	oldKey = "old-key-0123456789"
	newKey = "new-key-0123456789"
	// lastProbe is how long a probe of memberlist's can outlive its Shutdown.
	lastProbe = 10 * time.Second
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(afterLastProbe{m}) }

type afterLastProbe struct{ *testing.M }

func (m afterLastProbe) Run() int {
	code := m.M.Run()
	for began := time.Now(); goleak.Find() != nil && time.Since(began) < lastProbe; {
		continue // Find itself waits.
	}
	return code
}

// sim is a cluster on a network in memory, and on the clock of synctest.
type sim struct {
	*testing.T
	network simnet.Network
	all     []*process
}

// process is a member whose one instance, if it has registered, is pay/N on host N.
type process struct {
	*registry.Registry
	number  int
	node    *node
	host    *simnet.Host
	cluster *Cluster
}

// simulate runs on one thread, and so beside no other test: Go 1.26's race detector can
// crash when two threads fire a bubble's overdue timers at once, as memberlist's tickers are.
func simulate(t *testing.T, test func(*sim)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, func(t *testing.T) {
		s := &sim{T: t}
		defer func() {
			var closing sync.WaitGroup
			for _, p := range s.all {
				closing.Go(p.kill)
			}
			closing.Wait()
			time.Sleep(lastProbe)
		}()
		test(s)
	})
}

func addrOf(number int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 1, byte(number >> 8), byte(number)}), defaultPort)
}

// open starts a member on the numbered host, whose seed is host 1.
func (s *sim) open(number int, changes ...func(*plan)) *process {
	p := plan{cluster: "test", key: config.NewSecret(oldKey), seeds: []endpoint{{addrOf(1).Addr().String(), []uint16{defaultPort}}}}
	for _, change := range changes {
		change(&p)
	}
	host, log := s.network.Listen(addrOf(number)), slog.New(slog.DiscardHandler)
	sockets := transport.Sockets{Packets: host, Streams: host, Dial: host.Dial}
	n, err := startNode(p, place{addr: addrOf(number), sockets: sockets, sleep: host.Sleep}, log)
	s.must(err)
	started := &process{Registry: registry.New(&driver{n}, registry.Options{Logger: log}), number: number, node: n, host: host, cluster: &Cluster{n}}
	s.all = append(s.all, started)
	return started
}

func (s *sim) start(number int, changes ...func(*plan)) *process {
	p := s.open(number, changes...)
	s.must(p.Register(s.Context(), p.instance()))
	return p
}

// form starts hosts 1 to size, and waits until they agree and are idle.
func (s *sim) form(size int, changes ...func(*plan)) (members []*process) {
	for number := 1; number <= size; number++ {
		members = append(members, s.start(number, changes...))
		s.view(members[number-1])
		time.Sleep(7 * time.Millisecond) // so that their ages differ, and their timers are out of step
	}
	s.agree(time.Minute, members...)
	time.Sleep(3 * time.Second)
	return members
}

func (p *process) instance() registration.Instance {
	return registration.Instance{Service: "pay", ID: fmt.Sprint(p.number), Host: p.node.id.Addr.Addr().String(), Port: 8080}
}

// sized returns the instance with a version and at least that many bytes.
func (p *process) sized(version, size int) registration.Instance {
	instance := p.instance()
	instance.Metadata = map[string]string{"version": fmt.Sprint(version), "padding": strings.Repeat("x", size)}
	return instance
}

func (p *process) kill() {
	p.host.Close()
	_ = p.node.stop() // at once, where Close would spend time on farewells
	p.Close(context.Background())
}

func (s *sim) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *sim) view(p *process) View {
	view, err := p.cluster.View(s.Context())
	s.must(err)
	return view
}

func (s *sim) list(p *process) []registration.Instance {
	instances, err := p.List(s.Context(), "pay")
	s.must(err)
	return instances
}

// within waits until a condition holds, and returns how long that took.
func (s *sim) within(limit time.Duration, what string, holds func() bool) time.Duration {
	s.Helper()
	began := time.Now()
	for synctest.Wait(); !holds(); synctest.Wait() {
		if time.Since(began) >= limit {
			s.Fatalf("not within %s: %s", limit, what)
		}
		time.Sleep(20 * time.Millisecond)
	}
	return time.Since(began)
}

// agree waits until each member sees exactly the given ones, as they see themselves.
func (s *sim) agree(limit time.Duration, members ...*process) time.Duration {
	s.Helper()
	return s.within(limit, fmt.Sprintf("%d members agree", len(members)), func() bool {
		versions := make([]uint64, len(members))
		for i, p := range members {
			p.locked(func(n *node) { versions[i] = n.self.Version })
		}
		return !slices.ContainsFunc(members, func(p *process) (differs bool) {
			p.locked(func(n *node) {
				differs = n.alive != len(members)
				for i := 0; i < len(members) && !differs; i++ {
					held := n.members[members[i].node.id]
					differs = !held.isAlive() || held.Version != versions[i]
				}
			})
			return differs
		})
	})
}

func (p *process) locked(use func(*node)) {
	p.node.mu.Lock()
	defer p.node.mu.Unlock()
	use(p.node)
}

// apart is the fault of a partition between the given members and all others.
func apart(side ...*process) simnet.Faults {
	inside := map[netip.Addr]bool{}
	for _, p := range side {
		inside[p.node.id.Addr.Addr()] = true
	}
	return simnet.Faults{Cut: func(from, to netip.Addr) bool { return inside[from] != inside[to] }}
}

// record returns a function that lists the events that the members have had from
// now on, as "dead 3", where 3 is the host.
func (s *sim) record(members ...*process) func() []string {
	var mu sync.Mutex
	var seen []string
	for _, p := range members {
		events, err := p.cluster.Events(s.Context())
		s.must(err)
		go func() {
			for event := range events {
				mu.Lock()
				seen = append(seen, describe(event))
				mu.Unlock()
			}
		}()
	}
	drain := func() (events []string) {
		synctest.Wait()
		mu.Lock()
		defer mu.Unlock()
		events, seen = seen, nil
		return events
	}
	drain()
	return drain
}

func describe(event Event) string {
	return fmt.Sprint(event.Kind, " ", event.Member.Addr.Addr().As4()[3])
}

func (s *sim) had(events func() []string, want ...string) {
	s.Helper()
	if got := events(); !slices.Equal(got, want) {
		s.Errorf("the events were %q, want %q", got, want)
	}
}
