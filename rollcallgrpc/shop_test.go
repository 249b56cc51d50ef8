package rollcallgrpc_test

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// shop is the service under test. It answers with its ID, unless before fails the call.
type shop struct {
	testpb.UnimplementedTestServiceServer
	id     string
	before func(context.Context) error
	calls  atomic.Int64
}

func (s *shop) begin(ctx context.Context) error {
	s.calls.Add(1)
	_ = grpc.SetTrailer(ctx, metadata.Pairs("trailer-of", s.id))
	if s.before != nil {
		if err := s.before(ctx); err != nil {
			return err
		}
	}
	return grpc.SetHeader(ctx, metadata.Pairs("header-of", s.id))
}

func (s *shop) UnaryCall(ctx context.Context, request *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	return &testpb.SimpleResponse{ServerId: s.id, Payload: request.GetPayload()}, s.begin(ctx)
}

func (s *shop) StreamingOutputCall(request *testpb.StreamingOutputCallRequest, stream testpb.TestService_StreamingOutputCallServer) error {
	if err := s.begin(stream.Context()); err != nil {
		return err
	}
	return stream.Send(s.echo(request))
}

func (s *shop) FullDuplexCall(stream testpb.TestService_FullDuplexCallServer) error {
	if err := s.begin(stream.Context()); err != nil {
		return err
	}
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := stream.Send(s.echo(request)); err != nil {
			return err
		}
	}
}

func (s *shop) StreamingInputCall(stream testpb.TestService_StreamingInputCallServer) error {
	if err := s.begin(stream.Context()); err != nil {
		return err
	}
	var size int
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return stream.SendAndClose(&testpb.StreamingInputCallResponse{AggregatedPayloadSize: int32(size)})
		} else if err != nil {
			return err
		}
		size += len(request.GetPayload().GetBody())
	}
}

func (s *shop) echo(request *testpb.StreamingOutputCallRequest) *testpb.StreamingOutputCallResponse {
	return &testpb.StreamingOutputCallResponse{Payload: payload(s.id + ":" + string(request.GetPayload().GetBody()))}
}

func payload(text string) *testpb.Payload { return &testpb.Payload{Body: []byte(text)} }

func failing(code codes.Code) func(context.Context) error {
	return func(context.Context) error { return status.Error(code, "says the handler") }
}
