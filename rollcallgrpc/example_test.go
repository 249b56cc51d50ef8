package rollcallgrpc_test

import (
	"context"
	"fmt"
	"log"

	"go.uber.org/fx"
	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/rollcallgrpc"
)

// A service registers its gRPC server, and calls itself by service ID.
func Example() {
	var peers *rollcallgrpc.Client
	app := fx.New(
		rollcall.Module(memory.Backend),
		rollcall.Configure(func(cfg *rollcall.Config) {
			cfg.Self.Service, cfg.Registry.URL, cfg.ListenGRPC = "inventory", "memory://", "127.0.0.1:0"
		}),
		rollcallgrpc.Module(),
		rollcallgrpc.Server(),
		fx.Populate(&peers),
		fx.NopLogger,
	)
	ctx := context.Background()
	if err := app.Start(ctx); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = app.Stop(ctx) }()

	conn, err := grpc.NewClient("rollcall:///inventory", peers.DialOptions()...)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	reply, err := healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
	fmt.Println(reply.GetStatus(), err)
	// Output: SERVING <nil>
}
