package adapters_test

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/adapters"
)

func ExampleAll() {
	var schemes []string
	for _, backend := range adapters.All() {
		schemes = append(schemes, backend.Scheme())
	}
	slices.Sort(schemes)
	fmt.Println(schemes)
	// Output: [consul dns etcd gossip local memory nacos redis static]
}
