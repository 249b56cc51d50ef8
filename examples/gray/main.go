// Command gray walks through a gray release of two services in a chain of three:
// shop calls orders, which calls stock. Only shop and stock have a version 2, so a
// gray call has to keep its lane through the stable orders.
package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/loadbalancer/routing"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "gray")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	fleet := &fleet{dir: dir}
	defer fleet.stop()

	for _, i := range []instance{
		{service: "stock", version: "v1"},
		{service: "stock", version: "v2", lane: "gray"},
		{service: "orders", version: "v1", next: "stock"},
		{service: "shop", version: "v1", next: "orders"},
		{service: "shop", version: "v2", lane: "gray", next: "orders"},
	} {
		if _, err := fleet.start(ctx, i); err != nil {
			return err
		}
	}
	edge, err := fleet.start(ctx, instance{}) // With no service, it only calls.
	if err != nil {
		return err
	}

	tally(ctx, edge, "Version 2 is up, and gets no ordinary call")
	tally(routing.WithLane(ctx, "gray"), edge, "A tester's calls are in the gray lane")
	for _, percent := range []float64{10, 50, 100} {
		// The same rule can stand in rollcall.yaml, where an edit applies at once.
		rule := routing.Rule{Split: []routing.Share{{Percent: 100 - percent}, {Percent: percent, Target: routing.Target{Lane: "gray"}}}}
		if err := edge.Balancer().Router().SetRules("shop", rule); err != nil {
			return err
		}
		tally(ctx, edge, fmt.Sprintf("A rule at the edge sends %g%% there", percent))
	}
	if err := edge.Balancer().Router().ResetRules("shop"); err != nil {
		return err
	}
	tally(ctx, edge, "Taking the rule away rolls back")
	return nil
}

// tally makes 100 calls, and prints the ways that they took.
func tally(ctx context.Context, edge *rollcall.Node, title string) {
	ways := map[string]int{}
	for range 100 {
		ways[ask(ctx, edge.Client(), "shop")]++
	}
	fmt.Println(title)
	for _, way := range slices.Sorted(maps.Keys(ways)) {
		fmt.Printf("%5d  %s\n", ways[way], way)
	}
}
