package routing_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registration"
)

func ExampleWithSelector() {
	router, err := routing.New(routing.Config{}, nil, routing.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer router.Close()
	up := []*registration.Instance{
		{ID: "a", Service: "inventory", Metadata: map[string]string{"version": "1.0"}},
		{ID: "b", Service: "inventory", Metadata: map[string]string{"version": "1.1"}},
	}

	ctx := routing.WithSelector(context.Background(), routing.Equal("version", "2.0"))
	route, _ := router.Route(ctx, routing.Call{Service: "inventory"})
	_, err = route.Resolve(up)
	fmt.Println(err)

	ctx = routing.WithSelector(ctx, routing.Equal("version", "2.0"), routing.MustParseSelector("version=*.1"))
	route, _ = router.Route(ctx, routing.Call{Service: "inventory"})
	tiers, _ := route.Resolve(up)
	fmt.Println(up[tiers[0].Members[0]].ID)
	// Output:
	// no instance of inventory matches version=2.0: 2 are up, with version 1.0, 1.1
	// b
}

func ExampleRouter_Inbound() {
	router, err := routing.New(routing.Config{Lanes: routing.LanesConfig{Enabled: true}}, nil, routing.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer router.Close()

	ctx := router.Inbound(context.Background(), routing.HTTPHeader(http.Header{"X-Lane": {"gray"}}))
	call := routing.Call{Service: "inventory", Header: routing.GRPCHeader(nil)}
	route, _ := router.Route(ctx, call)
	fmt.Println(router.Outgoing(ctx, call, route))
	// Output: map[x-lane:[gray]] true
}
