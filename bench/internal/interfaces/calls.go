package interfaces

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/rollcall/rollcall/bench/internal/fleet"
	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/rollcallgrpc"
)

type echo struct {
	testpb.UnimplementedTestServiceServer
}

func (echo) UnaryCall(_ context.Context, request *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	return &testpb.SimpleResponse{Payload: request.GetPayload()}, nil
}

func serveGRPC(t *testing.T, options ...grpc.ServerOption) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	measure.Must(t, err)
	server := grpc.NewServer(options...)
	testpb.RegisterTestServiceServer(server, echo{})
	go func() { _ = server.Serve(listener) }() // A failure shows in the calls.
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

// grpcCalls has Rollcall at both ends, or at neither.
func grpcCalls(t *testing.T) {
	plain, err := grpc.NewClient("passthrough:///"+serveGRPC(t), grpc.WithTransportCredentials(insecure.NewCredentials()))
	measure.Must(t, err)
	defer plain.Close()
	addr := serveGRPC(t, rollcallgrpc.ServerOptions(fleet.Caller(t, "memory://"))...)
	balanced, err := rollcallgrpc.NewClient(fleet.Caller(t, "static://"+fleet.Service+"="+addr).Balancer(), rollcallgrpc.ClientOptions{}).Conn(fleet.Service)
	measure.Must(t, err)
	defer balanced.Close()

	measure.Table("Unary gRPC calls a second over loopback", "", "Plain grpc-go", "Rollcall, a write", "Rollcall, a read")
	for _, row := range []struct{ bytes, workers int }{{16, 1}, {16, 64}, {1 << 20, 1}} {
		request := &testpb.SimpleRequest{Payload: &testpb.Payload{Body: make([]byte, row.bytes)}}
		calls := func(ctx context.Context, conn *grpc.ClientConn) measure.Loop {
			client := testpb.NewTestServiceClient(conn)
			return measure.Parallel(row.workers, func() {
				_, err := client.UnaryCall(ctx, request)
				measure.Must(t, err)
			})
		}
		ctx := context.Background()
		costs := measure.Compare(200*time.Millisecond, calls(ctx, plain), calls(ctx, balanced), calls(loadbalancer.WithRepeatable(ctx), balanced))
		cells := []string{fmt.Sprintf("%s bytes each way, %d at a time", measure.Count(row.bytes), row.workers)}
		for _, cost := range costs {
			cells = append(cells, fmt.Sprintf("%s (%.0f%%)", measure.Count(1e9/cost.Nanos), 100*costs[0].Nanos/cost.Nanos))
		}
		measure.Row(cells...)
	}
}

// rules sends a request that only the last rule matches, over a transport that does nothing.
func rules(t *testing.T) {
	kinds := []struct {
		name  string
		match func(n int) routing.Match
	}{
		{"A header's value", func(n int) routing.Match { return routing.Match{Header: routing.Equal("X-User", fmt.Sprint("u", n))} }},
		{"A path's prefix", func(n int) routing.Match { return routing.Match{Path: fmt.Sprintf("/api/%d/*", n)} }},
		{"A header's suffix, which has no index", func(n int) routing.Match {
			suffix, err := routing.ParseSelector(fmt.Sprint("X-User=*u", n))
			measure.Must(t, err)
			return routing.Match{Header: suffix}
		}},
	}
	counts := []int{1, 100, 1000}
	measure.Table("A whole GET that only the last rule matches", "Rules match", "1 rule", "100", "1,000", "Replacing the 1,000")
	for _, kind := range kinds {
		var loops []measure.Loop
		var replace func()
		for _, count := range counts {
			var lists [2][]routing.Rule // in turn, as the router does not build the same rules again
			for n := range count {
				for i, version := range []string{"v1", "v2"} {
					lists[i] = append(lists[i], routing.Rule{Match: kind.match(n), Target: routing.Target{Selector: routing.Equal("version", version)}})
				}
			}
			fed := fleet.Feed(t, fleet.Instances(10))
			replace = func() {
				lists[0], lists[1] = lists[1], lists[0]
				measure.Must(t, fed.Router().SetRules(fleet.Service, lists[0]...))
			}
			replace()
			do := fleet.Do(fed.NewTransport(loadbalancer.TransportOptions{Base: fleet.Idle{}}).Client().Do)
			req, err := http.NewRequest(http.MethodGet, fmt.Sprintf("http://%s/api/%d/items", fleet.Service, count-1), nil)
			measure.Must(t, err)
			req.Header.Set("X-User", fmt.Sprint("u", count-1))
			outcomes, err := fed.Router().Outcomes(t.Context(), routing.Call{Service: fleet.Service, Header: routing.HTTPHeader(req.Header), Path: req.URL.Path})
			if last := fmt.Sprintf("rules[%d]", count-1); err != nil || outcomes[0].Rule != last {
				t.Fatalf("the request gets %+v, %v; want %s", outcomes, err, last)
			}
			loops = append(loops, measure.Serial(func() { measure.Must(t, do.Send(req)) }))
		}
		cells := []string{kind.name}
		for _, cost := range measure.Compare(50*time.Millisecond, append(loops, measure.Serial(replace))...) {
			cells = append(cells, measure.Time(cost.Nanos))
		}
		measure.Row(cells...)
	}
}
