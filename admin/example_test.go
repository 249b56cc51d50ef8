package admin_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/memory"
	"github.com/rollcall/rollcall/admin"
	"github.com/rollcall/rollcall/registry"
)

func Example() {
	ctx := context.Background()
	node, err := rollcall.New(ctx, rollcall.Config{Registry: registry.Config{URL: "memory://"}},
		rollcall.Options{Backends: []registry.Backend{memory.Backend}})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close(ctx)

	private := http.NewServeMux()
	private.Handle("/actuator/", admin.New(node, admin.Options{}))

	res := httptest.NewRecorder()
	private.ServeHTTP(res, httptest.NewRequest(http.MethodGet, "http://localhost/actuator/serviceregistry", nil))
	fmt.Print(res.Code, " ", res.Body) // This process only discovers.
	// Output: 404 no registration found
}
