package rollcallgrpc_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registration"
)

// The reason goes into logs and onto pages, and a handler's error can hold anything.
func TestEjectionNamesTheCodeButNotTheMessage(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.add("a", func(context.Context) error { return errors.New("cannot open root:hunter2@db") })
	c := f.caller(patient)
	for range 5 {
		if _, err := c.write(t.Context()); err == nil || !strings.Contains(err.Error(), "hunter2") {
			t.Fatalf("the caller got %v", err)
		}
	}
	if view := c.view("a"); view.State != loadbalancer.Failing || !strings.HasSuffix(view.Reason, "status "+codes.Unknown.String()) {
		t.Errorf("it is %v: %s", view.State, view.Reason)
	}
}

func TestHTTPCallToAGRPCPortSaysSo(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	record := f.serve("a", nil).record
	record.Ports = map[string]int{registration.PortGRPC: record.Port}
	f.list(record)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://shop/", nil)
	must(t, err)
	res, err := f.node(patient).Balancer().Client().Do(req)
	if err == nil {
		_ = res.Body.Close()
	}
	if err == nil || !strings.Contains(err.Error(), "may serve only gRPC") {
		t.Errorf("error = %v", err)
	}
}
