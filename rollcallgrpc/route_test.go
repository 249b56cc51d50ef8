package rollcallgrpc_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"go.uber.org/fx"
	"google.golang.org/grpc"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/rollcallgrpc"
)

// relay answers gRPC calls with what the service "back" says over HTTP.
type relay struct {
	testpb.UnimplementedTestServiceServer
	lane  string
	peers *rollcall.Client
}

func (r *relay) UnaryCall(ctx context.Context, _ *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	back, err := get(ctx, r.peers, "http://back/")
	return &testpb.SimpleResponse{ServerId: r.lane + " " + back}, err
}

func (r *relay) StreamingOutputCall(_ *testpb.StreamingOutputCallRequest, stream testpb.TestService_StreamingOutputCallServer) error {
	reply, err := r.UnaryCall(stream.Context(), nil)
	if err != nil {
		return err
	}
	return stream.Send(&testpb.StreamingOutputCallResponse{Payload: payload(reply.GetServerId())})
}

// front answers HTTP calls with what the service "shop" says over gRPC, asked from another goroutine.
func front(lane string) fx.Option {
	return fx.Options(rollcall.HTTPServer(), fx.Provide(func(lifecycle fx.Lifecycle, peers *rollcallgrpc.Client) (http.Handler, error) {
		conn, err := peers.Conn("shop")
		lifecycle.Append(fx.StopHook(conn.Close))
		c := &caller{TestServiceClient: testpb.NewTestServiceClient(conn)}
		calls := map[string]func(context.Context, ...grpc.CallOption) (string, error){"/unary": c.write, "/stream": c.listen}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			said := make(chan string)
			go func() {
				text, err := calls[r.URL.Path](r.Context())
				if err != nil {
					text = err.Error()
				}
				said <- text
			}()
			fmt.Fprint(w, lane, " ", <-said)
		}), err
	}))
}

func TestLaneTravelsFromHTTPThroughGRPCToHTTP(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	start := func(service, lane string, options ...fx.Option) *fx.App {
		return f.start(fmt.Sprintf("%sservice: %s\nmetadata: {lane: %s}\nrouting: {lanes: {enabled: true}}", patient, service, lane), options...)
	}
	var grayShop *fx.App
	for _, lane := range []string{"stable", "gray"} {
		start("back", lane, answering(lane))
		grayShop = start("shop", lane, rollcallgrpc.Server(), fx.Invoke(func(server *grpc.Server, peers *rollcall.Client) {
			testpb.RegisterTestServiceServer(server, &relay{lane: lane, peers: peers})
		}))
		start("front", lane, front(lane))
	}
	client := f.node(patient).Client()
	check := func(wantInGray string) {
		var calls sync.WaitGroup
		for i := range 40 {
			calls.Go(func() {
				ctx, want := t.Context(), "stable stable stable"
				if i%2 == 0 {
					ctx, want = routing.WithLane(ctx, "gray"), wantInGray
				}
				if got, err := get(ctx, client, "http://front/"+[]string{"unary", "stream"}[i/2%2]); got != want {
					t.Errorf("got %q, %v; want %q", got, err, want)
				}
			})
		}
		calls.Wait()
	}
	check("gray gray gray")
	must(t, grayShop.Stop(t.Context()))
	check("gray stable gray")
}

func TestRulesSeeMetadataAndStrangersHeadersAreDropped(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	seen := make(chan metadata.MD, 1)
	for _, version := range []string{"1", "2"} {
		one := f.serve(version, func(ctx context.Context) error { md, _ := metadata.FromIncomingContext(ctx); seen <- md; return nil })
		one.record.Metadata = map[string]string{"version": version}
		f.list(one.record)
	}
	c := f.caller(patient + `
services:
  shop:
    routing:
      selector: version=1
      rules: [{match: {header: X-User=ann, path: /grpc.testing.TestService/Unary*}, selector: version=2}]`)
	for user, want := range map[string]string{"ann": "2", "bob": "1"} {
		answeredBy(t, want)(c.write(metadata.AppendToOutgoingContext(t.Context(), "X-User", user, "x-lane", "gray")))
		if md := <-seen; len(md["x-user"]) != 1 || md["x-lane"] != nil {
			t.Errorf("the instance got %v", md)
		}
	}
}
