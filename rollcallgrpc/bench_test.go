package rollcallgrpc_test

import (
	"context"
	"fmt"
	"testing"

	"google.golang.org/grpc"
	testpb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/rollcallgrpc"
)

// BenchmarkCall makes one call at a time over loopback: with plain grpc-go, and with Rollcall at both ends.
func BenchmarkCall(b *testing.B) {
	f := newFleet(b)
	plain := testpb.NewTestServiceClient(direct(b, f.serve("plain", nil).record.Addr()))
	f.add("balanced", nil, rollcallgrpc.ServerOptions(f.node(""))...)
	balanced := f.caller("")
	for _, side := range []struct {
		name   string
		client testpb.TestServiceClient
		ctx    context.Context
	}{{"plain", plain, b.Context()}, {"write", balanced, b.Context()}, {"read", balanced, loadbalancer.WithRepeatable(b.Context())}} {
		run := func(kind string, call func(context.Context, ...grpc.CallOption) (string, error)) {
			b.Run(kind+"/"+side.name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					_, err := call(side.ctx)
					must(b, err)
				}
			})
		}
		for _, size := range []int{16, 1 << 20} {
			request := &testpb.SimpleRequest{Payload: &testpb.Payload{Body: make([]byte, size)}}
			run(fmt.Sprintf("unary-%dB", size), func(ctx context.Context, _ ...grpc.CallOption) (string, error) {
				_, err := side.client.UnaryCall(ctx, request)
				return "", err
			})
		}
		run("stream", (&caller{TestServiceClient: side.client}).listen)
	}
}
