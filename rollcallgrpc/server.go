package rollcallgrpc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/autoregister"
	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registration"
)

// NewServer returns a server with [ServerOptions] before the given ones, which
// serves TLS if the config has listen_tls.
func NewServer(node *rollcall.Node, options ...grpc.ServerOption) (*grpc.Server, error) {
	settings, err := node.Config().ListenTLS.Load()
	if err != nil {
		return nil, fmt.Errorf("listen_tls: %w", err)
	}
	all := ServerOptions(node)
	if settings != nil {
		all = append(all, grpc.Creds(credentials.NewTLS(settings)))
	}
	return grpc.NewServer(append(all, options...)...), nil
}

// Watch makes the listener's port the node's gRPC port, and returns the listener to
// serve on: the node registers once a server accepts from it. Call it before the node
// starts; with fx, in a constructor or a start hook. The server needs [ServerOptions].
func Watch(node *rollcall.Node, listener net.Listener) net.Listener {
	watched, server := autoregister.Listener(registration.PortGRPC, listener)
	node.Auto().AddServer(server)
	return watched
}

// Serve is [rollcall.Node.Serve] for a process with only a gRPC server: it listens as
// the config says, registers, and serves until ctx ends; then it leaves, drains, stops
// the server and closes the node. Beside an HTTP server, use [Watch].
func Serve(ctx context.Context, node *rollcall.Node, server *grpc.Server) error {
	return node.Run(ctx, func(ctx context.Context, failed func()) (func(context.Context) error, error) {
		return start(ctx, node, server, true, failed)
	})
}

// start returns once the port is bound. It calls failed if the server ends by itself.
func start(ctx context.Context, node *rollcall.Node, server *grpc.Server, alone bool, failed func()) (stop func(context.Context) error, err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", node.Config().GRPCAddress(alone))
	if err != nil {
		return nil, err
	}
	offerHealth(server, node)
	watched, ended := Watch(node, listener), make(chan error, 1)
	go func() {
		err := server.Serve(watched)
		if errors.Is(err, grpc.ErrServerStopped) {
			err = nil
		} else if err != nil {
			failed()
		}
		ended <- err
	}()
	return func(ctx context.Context) error {
		err := stopServer(ctx, server)
		select {
		case served := <-ended:
			return errors.Join(err, served)
		case <-ctx.Done(): // A handler ignores its context.
			return err
		}
	}, nil
}

// stopServer lets open calls finish, and cuts those that would outlast ctx.
func stopServer(ctx context.Context, server *grpc.Server) error {
	ctx, cancel := deadline.Within(ctx, time.Minute)
	defer cancel()
	stopped := make(chan struct{})
	go func() {
		server.GracefulStop()
		close(stopped)
	}()
	select {
	case <-stopped:
		return nil
	case <-ctx.Done():
		go server.Stop() // It can wait for handlers, behind GracefulStop.
		return fmt.Errorf("gRPC calls were still open at the end of the stop timeout: %w", ctx.Err())
	}
}
