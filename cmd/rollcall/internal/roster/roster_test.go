package roster

import (
	"fmt"
	"testing"

	"github.com/rollcall/rollcall/registration"
)

func TestAHiddenRecordNeverDoublesAnother(t *testing.T) {
	at := func(id string, port int) registration.Instance {
		return registration.Instance{ID: id, Host: "h", Port: port}
	}
	listed := []*registration.Instance{new(at("b", 1)), new(at("d", 2))}
	got := ""
	for _, instance := range WithHidden(listed, []registration.Instance{at("b", 3), at("e", 2), at("c", 4), at("a", 5), at("f", 4)}) {
		got += fmt.Sprint(instance.ID, instance.Port)
	}
	if got != "a5b1c4d2" || listed[0].ID != "b" {
		t.Errorf("got %s, and the list starts with %s", got, listed[0].ID)
	}
}
