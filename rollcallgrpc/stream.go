package rollcallgrpc

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall/loadbalancer"
)

// StreamInterceptor is [Client.UnaryInterceptor] for streams. A stream can move to
// another instance until the answer's header arrives, and stays where it is after that.
func (c *Client) StreamInterceptor(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	service, ok := serviceOf(cc, options)
	if !ok {
		return open(ctx, desc, cc, method, options...)
	}
	s := &stream{streamCall: newStreamCall(desc, cc, method, open, options), decided: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	// The balancer waits for an answer, which may need messages that the caller has yet to send.
	go func() { s.decide(c.do(s.ctx, service, method, s.streamCall, s.options.waitsForReady())) }()
	select {
	case <-s.opened:
	case <-s.decided:
		if s.winner == nil && !s.wasOpened() {
			return nil, s.err
		}
	}
	return s, nil
}

// stream is what the caller holds: the attempts until one is answered, and then that one.
type stream struct {
	*streamCall
	ctx    context.Context
	cancel context.CancelCauseFunc

	decided chan struct{} // closed once the next three are set
	winner  *streamAttempt
	chosen  *loadbalancer.Attempt
	err     error // why there is no winner

	ending sync.Once
}

func (s *stream) decide(answer io.Closer, chosen *loadbalancer.Attempt, err error) {
	s.winner, _ = answer.(*streamAttempt)
	s.chosen, s.err = chosen, err
	s.settle(s.winner)
	switch {
	case s.winner == nil:
		s.end(err)
	case s.winner.status != nil:
		s.end(s.winner.status)
	default:
		s.winner.whenFinished(s.end)
	}
	close(s.decided)
}

// end runs however the stream ends: read to its end, cancelled, or with its channel.
func (s *stream) end(err error) {
	s.ending.Do(func() {
		if errors.Is(err, io.EOF) {
			err = nil
		}
		s.cancel(answerError(status.Code(err))) // before Done, which cancels the attempt's context with no cause
		var answer *envelope
		if s.winner != nil {
			if slices.ContainsFunc(s.options, receivesResult) {
				answer = &envelope{header: s.winner.header.Copy(), trailer: s.winner.trailerCopy(), peer: s.winner.peer}
			}
			s.chosen.Done()
		}
		s.options.deliver(answer, err)
	})
}

func (s *stream) isDecided() bool {
	select {
	case <-s.decided:
		return true
	default:
		return false
	}
}

func (s *stream) Header() (metadata.MD, error) {
	<-s.decided
	if s.winner == nil || s.winner.header == nil {
		return nil, nil // As in grpc-go, RecvMsg has the status.
	}
	return s.winner.header.Copy(), nil
}

func (s *stream) Trailer() metadata.MD {
	if !s.isDecided() || s.winner == nil {
		return nil
	}
	return s.winner.trailerCopy()
}

func (s *stream) Context() context.Context {
	if !s.isDecided() || s.winner == nil {
		return s.ctx
	}
	return s.winner.stream.Context()
}

func (s *stream) RecvMsg(message any) error {
	<-s.decided
	switch {
	case s.winner == nil:
		return s.err
	case s.winner.status != nil:
		return s.winner.status
	}
	err := s.winner.stream.RecvMsg(message)
	if err != nil || !s.desc.ServerStreams {
		s.end(err)
	}
	return err
}
