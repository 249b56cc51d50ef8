// Package rollcallgrpc calls gRPC services by service ID, and registers and drains
// a gRPC server:
//
//	fx.New(
//		rollcall.Module(adapters.All()...),
//		rollcallgrpc.Module(), // provides *rollcallgrpc.Client
//		rollcallgrpc.Server(), // provides and runs a *grpc.Server
//		fx.Invoke(func(server *grpc.Server, peers *rollcallgrpc.Client) error {
//			conn, err := grpc.NewClient("rollcall:///inventory", peers.DialOptions()...)
//			...
//		}),
//	).Run()
//
// Routing, strategies, ejection and retries are those of HTTP calls, with the same settings.
// Without fx, use [NewClient] and [Serve].
package rollcallgrpc

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
)

// Scheme is that of a target such as "rollcall:///inventory". It is also the name
// of the balancing policy, for a service config of your own.
const Scheme = "rollcall"

const targetPrefix = Scheme + ":///"

// ClientOptions replace parts of a [Client]. The zero value is ready to use.
type ClientOptions struct {
	// Dial, if set, makes the connections to instances, in place of a [net.Dialer].
	// Use it rather than [grpc.WithContextDialer], which probes cannot follow.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
}

// Client makes gRPC channels call services. Its channels share what they learn of
// instances, and one watch of each service. It lasts as long as its balancer.
type Client struct {
	binding *loadbalancer.Binding
	dial    dialFunc
	reads   readMethods
}

type dialFunc = func(ctx context.Context, addr string) (net.Conn, error)

// NewClient returns a client on a balancer, such as a node's. A process needs one.
func NewClient(balancer *loadbalancer.Balancer, options ClientOptions) *Client {
	if options.Dial == nil {
		options.Dial = new(net.Dialer).DialContext
	}
	dial := func(ctx context.Context, addr string) (net.Conn, error) { return options.Dial(ctx, "tcp", addr) }
	return &Client{dial: dial, binding: balancer.Bind(loadbalancer.Protocol{
		Name: "grpc", Port: registration.PortGRPC,
		Open:  func(e *loadbalancer.Endpoint) loadbalancer.Link { return newLink(e, dial) },
		Probe: func(ctx context.Context, e *loadbalancer.Endpoint) error { return e.Link().(*link).probe(ctx) },
	})}
}

// DialOptions returns all that [grpc.NewClient] needs for a target such as
// "rollcall:///inventory": the resolver, the balancer, credentials and the interceptors.
// An interceptor chained before them sees each call, and one after them each attempt.
func (c *Client) DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithResolvers(serviceResolver{}),
		grpc.WithDefaultServiceConfig(serviceConfig),
		grpc.WithTransportCredentials(newUndecidedCredentials()),
		grpc.WithContextDialer(c.dial),
		// Then grpc-go picks again only for a call that did not run, which the picker relies on.
		grpc.WithDisableRetry(),
		// Go's and Java's servers hang up on pings less than 5 min apart. The timeout
		// also ends a connection whose packets go unacknowledged.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 6 * time.Minute, Timeout: 20 * time.Second}),
		grpc.WithChainUnaryInterceptor(c.UnaryInterceptor),
		grpc.WithChainStreamInterceptor(c.StreamInterceptor),
	}
}

// Conn is [grpc.NewClient] for a service ID, with [Client.DialOptions] before the
// given options. Close the channel when it is no longer needed.
func (c *Client) Conn(service string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	if err := registration.ValidateService(service); err != nil {
		return nil, err
	}
	return grpc.NewClient(targetPrefix+service, append(c.DialOptions(), options...)...)
}

// serviceOf returns the service to balance the call over. There is none on a channel
// to another kind of target, or if an earlier interceptor of ours has chosen the instance.
func serviceOf(cc *grpc.ClientConn, options []grpc.CallOption) (service string, ok bool) {
	service, ok = strings.CutPrefix(cc.Target(), targetPrefix)
	return service, ok && !slices.ContainsFunc(options, isBalanced)
}

// do makes a call through the balancer. With [grpc.WaitForReady], it goes on
// trying for as long as no instance can be reached.
func (c *Client) do(ctx context.Context, service, method string, sender loadbalancer.Sender, waits bool) (io.Closer, *loadbalancer.Attempt, error) {
	md, _ := metadata.FromOutgoingContext(ctx)
	_, isStream := sender.(*streamCall)
	call := loadbalancer.Call{
		Call: routing.Call{Service: service, Header: routing.GRPCHeader(md), Path: method},
		Read: c.reads.has(method),
		// How long a stream waits for its first message is no measure of an instance.
		Untimed: isStream,
	}
	var delays *backoff.ExponentialBackOff
	for {
		reply, attempt, err := c.binding.Do(ctx, call, sender)
		if err == nil {
			return reply, attempt, nil
		}
		if failed := newCallError(ctx, err); !waits || !mayBecomeReady(failed) || !sender.CanResend() {
			return nil, nil, failed
		}
		if delays == nil {
			delays = backoff.NewExponentialBackOff()
			delays.InitialInterval, delays.MaxInterval = 20*time.Millisecond, time.Second
		}
		if !deadline.Sleep(ctx, delays.NextBackOff()) {
			return nil, nil, newCallError(ctx, err)
		}
	}
}

func mayBecomeReady(err error) bool {
	return status.Code(err) == codes.Unavailable && errors.Is(err, loadbalancer.ErrNotSent) && !errors.Is(err, loadbalancer.ErrClosed)
}
