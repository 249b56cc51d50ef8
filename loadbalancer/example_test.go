package loadbalancer_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
)

// A peer with a fixed address needs no registry. With one, pass it to New.
func Example() {
	inventory := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "inventory got ", r.URL.Path)
	}))
	defer inventory.Close()

	balancer, err := loadbalancer.New(nil, loadbalancer.Config{
		Services: map[string]loadbalancer.ServiceConfig{"inventory": {Address: inventory.URL, BasePath: "/api"}},
	}, loadbalancer.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer balancer.Close()

	res, err := balancer.Client().Get("http://inventory/items/42")
	if err != nil {
		log.Fatal(err)
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(res.Body)
	fmt.Println(string(body))
	// Output: inventory got /api/items/42
}

// A strategy of your own goes by the name that the config gives it.
func ExampleStrategy() {
	heaviest := func(candidates []loadbalancer.Candidate) loadbalancer.Picker {
		best := 0
		for i, candidate := range candidates {
			if candidate.Weight > candidates[best].Weight {
				best = i
			}
		}
		return func(context.Context, routing.Call) int { return best }
	}
	balancer, err := loadbalancer.New(nil, loadbalancer.Config{
		Defaults: loadbalancer.Settings{Strategy: "heaviest"},
		Services: map[string]loadbalancer.ServiceConfig{"inventory": {Address: "localhost:8080"}},
	}, loadbalancer.Options{Strategies: map[string]loadbalancer.Strategy{"heaviest": heaviest}})
	if err != nil {
		log.Fatal(err)
	}
	defer balancer.Close()

	binding := balancer.Bind(loadbalancer.Protocol{Name: "example"})
	attempt, err := binding.Pick(context.Background(), loadbalancer.Call{Call: routing.Call{Service: "inventory"}})
	if err != nil {
		log.Fatal(err)
	}
	defer attempt.Done()
	fmt.Println("calling", attempt.Endpoint().Addr())
	attempt.Report(loadbalancer.Result{Outcome: loadbalancer.Answered})
	// Output: calling localhost:8080
}
