package wire

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rollcall/rollcall/internal/drill"
)

// This does what protoc's output would for the file below, so that no generator is needed.
//
//	package drill;
//	service Items {
//	  rpc read(UInt64Value) returns (UInt64Value) { option idempotency_level = NO_SIDE_EFFECTS; }
//	  rpc write(UInt64Value) returns (UInt64Value);
//	}
func init() {
	method := func(kind drill.Kind, level descriptorpb.MethodOptions_IdempotencyLevel) *descriptorpb.MethodDescriptorProto {
		message := new(".google.protobuf.UInt64Value")
		return &descriptorpb.MethodDescriptorProto{
			Name: new(string(kind)), InputType: message, OutputType: message,
			Options: &descriptorpb.MethodOptions{IdempotencyLevel: &level},
		}
	}
	file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{
		Name: new("drill.proto"), Package: new("drill"), Dependency: []string{"google/protobuf/wrappers.proto"},
		Service: []*descriptorpb.ServiceDescriptorProto{{Name: new("Items"), Method: []*descriptorpb.MethodDescriptorProto{
			method(drill.Read, descriptorpb.MethodOptions_NO_SIDE_EFFECTS),
			method(drill.Write, descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN),
		}}},
	}, protoregistry.GlobalFiles)
	if err == nil {
		err = protoregistry.GlobalFiles.RegisterFile(file)
	}
	if err != nil {
		panic(err)
	}
}

const serviceName = "drill.Items"

func fullMethod(kind drill.Kind) string { return "/" + serviceName + "/" + string(kind) }

// Register adds the service to a gRPC server.
func Register(server grpc.ServiceRegistrar, app *drill.App) {
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: serviceName,
		Methods:     []grpc.MethodDesc{serve(app, drill.Read), serve(app, drill.Write)},
	}, nil)
}

func serve(app *drill.App, kind drill.Kind) grpc.MethodDesc {
	handle := func(ctx context.Context, request any) (any, error) {
		err := app.Handle(ctx, drill.Call{Protocol: drill.GRPC, Kind: kind, ID: request.(*wrapperspb.UInt64Value).GetValue()})
		if errors.Is(err, drill.ErrRefused) {
			return nil, status.Error(codes.Unavailable, err.Error())
		}
		return request, err
	}
	return grpc.MethodDesc{MethodName: string(kind), Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		request := new(wrapperspb.UInt64Value)
		if err := decode(request); err != nil {
			return nil, err
		}
		if intercept == nil {
			return handle(ctx, request)
		}
		return intercept(ctx, request, &grpc.UnaryServerInfo{FullMethod: fullMethod(kind)}, handle)
	}}
}

// CallGRPC makes a call on a channel.
func CallGRPC(ctx context.Context, conn grpc.ClientConnInterface, call drill.Call) error {
	answer := new(wrapperspb.UInt64Value)
	err := conn.Invoke(ctx, fullMethod(call.Kind), wrapperspb.UInt64(call.ID), answer)
	switch {
	case status.Code(err) == codes.Unavailable && status.Convert(err).Message() == drill.ErrRefused.Error():
		return drill.ErrRefused
	case err == nil && answer.GetValue() != call.ID:
		return fmt.Errorf("call %d got the answer %d", call.ID, answer.GetValue())
	}
	return err
}
