package connection_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/rollcall/rollcall/registry/connection"
)

func ExampleLink() {
	link := connection.NewLink([]string{"a", "b"}, func(_ context.Context, _ *connection.Session, server string) (string, error) {
		if server == "a" {
			return "", errors.New("connection refused")
		}
		return "a connection to " + server, nil
	})
	defer link.Close()

	err := link.Do(context.Background(), func(_ context.Context, conn string) error {
		fmt.Println(conn)
		return nil
	})
	fmt.Println(err)
	// Output:
	// a connection to b
	// <nil>
}
