// Command client asks the service "stock" how many apples are left. It does without fx.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/local"
	"github.com/rollcall/rollcall/examples/grpc/stockpb"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/rollcallgrpc"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	cfg, err := rollcall.LoadConfig()
	if err != nil {
		return err
	}
	node, err := rollcall.New(ctx, cfg, rollcall.Options{Backends: []registry.Backend{local.Backend}})
	if err != nil {
		return err
	}
	defer node.Close(ctx)

	peers := rollcallgrpc.NewClient(node.Balancer(), rollcallgrpc.ClientOptions{})
	conn, err := grpc.NewClient("rollcall:///stock", peers.DialOptions()...)
	if err != nil {
		return err
	}
	defer conn.Close()

	reply, err := stockpb.NewStockClient(conn).Count(ctx, &stockpb.CountRequest{Item: "apple"})
	if err != nil {
		return err
	}
	fmt.Println(reply.GetCount(), "apples")
	return nil
}
