package consul

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// laneWidth is the most connections to an agent for writes, and for plain reads.
const laneWidth = 4

// How long an agent may stay silent.
const (
	solePatience   = 5 * time.Second // when there is no other to turn to
	sharedPatience = 2 * time.Second
	streamPatience = 3 * time.Second // on top of a blocking query's wait
)

var errNoMember = errors.New("not a member of the cluster, or is hidden from the token")

// agent is one Consul agent, with a client on each lane.
type agent struct {
	addr                   string
	writes, reads, streams *api.Client
}

// failed names the agent in err, unless it is nil.
func (a *agent) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("agent %s: %w", a.addr, explain(err))
}

// memberHost returns the host of a node's agent, if this agent knows that one to be alive.
func (a *agent) memberHost(ctx context.Context, node string) (string, error) {
	var members []api.AgentMember
	if _, err := a.writes.Raw().Query("/v1/agent/members", &members, local(ctx)); err != nil {
		return "", err
	}
	const alive = 1
	switch at := slices.IndexFunc(members, func(m api.AgentMember) bool { return m.Name == node }); {
	case at < 0:
		return "", fmt.Errorf("node %q is %w", node, errNoMember)
	case members[at].Status != alive:
		return "", fmt.Errorf("node %q is not a living member of its cluster", node)
	default:
		return members[at].Addr, nil
	}
}

// agents are the configured agents. One is in use until it fails.
type agents struct {
	scheme                 string
	writes, reads, streams *lane
	all                    []*agent
	current                atomic.Pointer[agent]
	failures               atomic.Uint64 // counts requests in which an agent failed
}

func newAgents(o options) (*agents, error) {
	addrs, err := registry.Addresses(o.Servers, defaultPort)
	if err != nil {
		return nil, err
	}
	patience := solePatience
	if len(addrs) > 1 {
		patience = sharedPatience
	}
	s := &agents{
		scheme:  "http",
		writes:  newLane(o, laneWidth, patience, 0),
		reads:   newLane(o, laneWidth, patience, 0),
		streams: newLane(o, o.Streams, streamPatience, streamWait),
	}
	if o.TLS.IsSet() {
		s.scheme = "https"
	}
	for _, addr := range addrs {
		a, err := s.at(addr)
		if err != nil {
			return nil, err
		}
		s.all = append(s.all, a)
	}
	s.current.Store(s.all[0])
	return s, nil
}

// at returns the agent at an address, without connecting.
func (s *agents) at(addr string) (*agent, error) {
	writes, writesErr := s.writes.client(s.scheme, addr)
	reads, readsErr := s.reads.client(s.scheme, addr)
	streams, streamsErr := s.streams.client(s.scheme, addr)
	return &agent{addr, writes, reads, streams}, errors.Join(writesErr, readsErr, streamsErr)
}

func (s *agents) after(a *agent) *agent { return s.all[(slices.Index(s.all, a)+1)%len(s.all)] }

// on makes a call to one agent. If the agent is at fault, the next one comes into use.
func (s *agents) on(ctx context.Context, a *agent, call func(*agent) error) error {
	err := a.failed(call(a))
	if err != nil && !isRefusal(err) && !errors.Is(ctx.Err(), context.Canceled) {
		s.failures.Add(1)
		s.current.CompareAndSwap(a, s.after(a))
	}
	return err
}

// from makes a call to each agent in turn, until one gives an answer.
func (s *agents) from(ctx context.Context, a *agent, call func(*agent) error) error {
	var all error
	for range s.all {
		err := s.on(ctx, a, call)
		if err == nil || isRefusal(err) {
			return err
		}
		if all != nil {
			err = fmt.Errorf("%w; %w", all, err)
		}
		if all, a = err, s.after(a); ctx.Err() != nil {
			break
		}
	}
	return all
}

// any is from, beginning with the agent in use.
func (s *agents) any(ctx context.Context, call func(*agent) error) error {
	return s.from(ctx, s.current.Load(), call)
}

// isRefusal reports whether another agent would say the same.
func isRefusal(err error) bool {
	return errors.Is(err, registry.ErrDenied) || errors.Is(err, registration.ErrInvalid)
}

func (s *agents) close() {
	for _, l := range []*lane{s.writes, s.reads, s.streams} {
		l.pool.CloseIdleConnections()
	}
}

// local returns the options of a request about the agent's own datacenter.
func local(ctx context.Context) *api.QueryOptions { return new(api.QueryOptions).WithContext(ctx) }
