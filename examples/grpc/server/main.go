// Command server is the gRPC service "stock". Start it as often as you like.
package main

import (
	"context"

	"go.uber.org/fx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/local"
	"github.com/rollcall/rollcall/examples/grpc/stockpb"
	"github.com/rollcall/rollcall/rollcallgrpc"
)

func main() {
	fx.New(
		rollcall.Module(local.Backend),
		rollcallgrpc.Server(),
		fx.Invoke(func(server *grpc.Server) { stockpb.RegisterStockServer(server, stock{}) }),
	).Run()
}

type stock struct {
	stockpb.UnimplementedStockServer
}

var counts = map[string]int32{"apple": 2, "pear": 10}

func (stock) Count(_ context.Context, req *stockpb.CountRequest) (*stockpb.CountReply, error) {
	count, ok := counts[req.GetItem()]
	if !ok {
		return nil, status.Errorf(codes.NotFound, "no item %q", req.GetItem())
	}
	return &stockpb.CountReply{Count: count}, nil
}
