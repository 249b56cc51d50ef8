package rollcallgrpc

import (
	"context"
	"net/http"
	"slices"

	"go.uber.org/fx"
	"google.golang.org/grpc"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/loadbalancer"
)

// Module provides a *[Client] to an app that has [rollcall.Module]. It uses the
// app's [ClientOptions], if there are any.
func Module() fx.Option {
	return fx.Module("rollcall-grpc", fx.Provide(provideClient))
}

// Server provides and runs a *grpc.Server, which is also the app's
// [grpc.ServiceRegistrar], on the configured address. Register services on it in an
// fx.Invoke. Leave it out if the app runs its own server, and use [Watch].
func Server(options ...grpc.ServerOption) fx.Option {
	provide := func(p serverParams) (*grpc.Server, grpc.ServiceRegistrar, error) {
		server, err := NewServer(p.Node, slices.Concat(options, p.Options)...)
		return server, server, err
	}
	// Outside an fx.Module, whose hooks would stop after those of the app's own invokes.
	return fx.Options(fx.Provide(provide), fx.Invoke(runServer))
}

// ServerOptionsGroup is the fx value group of [grpc.ServerOption], for options of
// [Server] that a constructor has to make. fx does not keep a group's order.
const ServerOptionsGroup = "rollcall.grpc.server_options"

type clientParams struct {
	fx.In
	Balancer *loadbalancer.Balancer
	Options  ClientOptions `optional:"true"`
}

func provideClient(p clientParams) *Client { return NewClient(p.Balancer, p.Options) }

type serverParams struct {
	fx.In
	Node    *rollcall.Node
	Options []grpc.ServerOption `group:"rollcall.grpc.server_options"`
}

type runParams struct {
	fx.In
	Lifecycle  fx.Lifecycle
	Shutdowner fx.Shutdowner
	Node       *rollcall.Node
	Server     *grpc.Server
	HTTP       *http.Server `optional:"true"`
}

func runServer(p runParams) {
	var stop func(context.Context) error
	p.Lifecycle.Append(fx.Hook{
		OnStart: func(ctx context.Context) (err error) {
			stop, err = start(ctx, p.Node, p.Server, p.HTTP == nil, func() { _ = p.Shutdowner.Shutdown(fx.ExitCode(1)) })
			return err
		},
		OnStop: func(ctx context.Context) error { return stop(ctx) },
	})
}
