package loadbalancer_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/rollcall/rollcall/loadbalancer"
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
