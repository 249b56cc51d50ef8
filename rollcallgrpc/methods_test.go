package rollcallgrpc_test

import (
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Links a service, as generated code does.
func init() {
	const types = `input_type: ".google.protobuf.Empty" output_type: ".google.protobuf.Empty"`
	var source descriptorpb.FileDescriptorProto
	if err := prototext.Unmarshal([]byte(`name: "marked.proto" package: "marked" dependency: "google/protobuf/empty.proto" service {
		name: "Shop"
		method {name: "Get" `+types+` options {idempotency_level: NO_SIDE_EFFECTS}}
		method {name: "Put" `+types+` options {idempotency_level: IDEMPOTENT}}
		method {name: "Post" `+types+`}
	}`), &source); err != nil {
		panic(err)
	}
	file, err := protodesc.NewFile(&source, protoregistry.GlobalFiles)
	if err == nil {
		err = protoregistry.GlobalFiles.RegisterFile(file)
	}
	if err != nil {
		panic(err)
	}
}

func TestOnlyMethodsWithoutSideEffectsAreReads(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.add("bad", nil, grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return status.Error(codes.Unavailable, "busy") }))
	f.add("good", nil, grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return stream.SendMsg(&emptypb.Empty{}) }))
	c := f.caller(patient + "services: {shop: {ejection: {failures: 0}}}")
	for method, want := range map[string]codes.Code{"Get": codes.OK, "Put": codes.Unavailable, "Post": codes.Unavailable, "Unlisted": codes.Unavailable} {
		for range 2 { // The second is answered from memory.
			if err := c.conn.Invoke(to(t, "bad"), "/marked.Shop/"+method, &emptypb.Empty{}, &emptypb.Empty{}); status.Code(err) != want {
				t.Errorf("%s: got %v, want %v", method, err, want)
			}
		}
	}
}
