package rollcallgrpc

import (
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/resolver"
)

const serviceConfig = `{"loadBalancingConfig": [{"` + Scheme + `": {}}]}`

// grpc-go finds a balancer only by name, in a table of the whole process. The entry
// has no state: all that a pick needs comes with the call's context.
func init() { balancer.Register(channelBuilder{}) }

// serviceResolver only starts the channel's balancer. The list of instances stays
// with the load balancer, so that no second copy of it can be out of date.
type serviceResolver struct{}

func (serviceResolver) Scheme() string                        { return Scheme }
func (serviceResolver) ResolveNow(resolver.ResolveNowOptions) {}
func (serviceResolver) Close()                                {}

func (r serviceResolver) Build(_ resolver.Target, cc resolver.ClientConn, _ resolver.BuildOptions) (resolver.Resolver, error) {
	_ = cc.UpdateState(resolver.State{}) // Only another policy objects, and calls then say so.
	return r, nil
}

type channelBuilder struct{}

func (channelBuilder) Name() string { return Scheme }

func (channelBuilder) Build(cc balancer.ClientConn, options balancer.BuildOptions) balancer.Balancer {
	return &channel{cc: cc, ownCredentials: isUsersOwn(options.DialCreds), connections: map[*link]*connection{}}
}

// channel is the balancer and picker of one grpc.ClientConn, until that goes idle or
// closes. It connects to an endpoint when a call has chosen it.
type channel struct {
	cc             balancer.ClientConn
	ownCredentials bool

	mu          sync.RWMutex
	connections map[*link]*connection // nil once closed
}

// Pick implements [balancer.Picker].
func (ch *channel) Pick(info balancer.PickInfo) (balancer.PickResult, error) {
	if a, ok := info.Ctx.Value(attemptKey{}).(*attempt); ok {
		return a.pick(ch, info.Ctx.Done())
	}
	return balancer.PickResult{}, errNotBalanced
}

// connectionTo returns the connection to the endpoint, which may just have begun, or failed.
func (ch *channel) connectionTo(l *link) *connection {
	ch.mu.RLock()
	c := ch.connections[l]
	ch.mu.RUnlock()
	if c != nil {
		return c
	}
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if c = ch.connections[l]; c != nil {
		return c
	}
	c = &connection{channel: ch, link: l}
	if ch.connections == nil || c.open() != nil {
		c.state.Store(&connectionState{err: attemptError{grpc.ErrClientConnClosing}}) //nolint:staticcheck // It is what grpc-go returns.
		return c
	}
	ch.connections[l] = c
	return c
}

// wakeCalls makes the calls that wait for a connection pick again. The channel is
// always ready: whether an instance can be reached is a matter of each call.
func (ch *channel) wakeCalls() {
	ch.cc.UpdateState(balancer.State{ConnectivityState: connectivity.Ready, Picker: ch})
}

func (ch *channel) UpdateClientConnState(balancer.ClientConnState) error {
	ch.wakeCalls()
	return nil
}

func (ch *channel) ResolverError(error)                                        { ch.wakeCalls() }
func (ch *channel) UpdateSubConnState(balancer.SubConn, balancer.SubConnState) {}
func (ch *channel) ExitIdle()                                                  {}

func (ch *channel) Close() {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	for _, c := range ch.connections {
		c.forget() // grpc-go closes it.
	}
	ch.connections = nil
}

// isUsersOwn reports whether the user has given the channel credentials that secure
// it. Insecure ones, which are passed by habit, do not turn an instance's TLS off.
func isUsersOwn(given credentials.TransportCredentials) bool {
	_, undecided := given.(undecidedCredentials)
	return given == nil || !undecided && given.Info().SecurityProtocol != "insecure"
}
