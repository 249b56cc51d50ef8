package rollcallgrpc

import (
	"context"
	"errors"
	"io"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/rollcall/rollcall/loadbalancer"
)

var errMovedOn = errors.New("the stream went on with another instance")

// streamAttempt is a stream on one instance.
type streamAttempt struct {
	attempt
	cancel   context.CancelFunc
	stream   grpc.ClientStream
	answered bool // guarded by the call's lock

	header metadata.MD
	peer   peer.Peer
	status error // if it ended without a header; io.EOF for OK

	finishMu  sync.Mutex
	finished  bool
	finishErr error
	onFinish  func(error)
}

// Send opens a stream and waits for its header. To have opened one says nothing of
// the instance, which may be frozen.
func (c *streamCall) Send(ctx context.Context, chosen *loadbalancer.Attempt, header map[string][]string) loadbalancer.Result {
	a := new(streamAttempt)
	ctx, a.cancel = context.WithCancel(ctx)
	a.begin(ctx, c.cc, chosen, header)
	result := c.await(a)
	if result.Reply == nil || a.status != nil {
		c.leave(a)
		a.cancel()
	}
	return result
}

func (c *streamCall) await(a *streamAttempt) (result loadbalancer.Result) {
	var err error
	if a.stream, err = c.open(&a.attempt, c.desc, c.cc, c.method, c.options.appendShared([]grpc.CallOption{grpc.OnFinish(a.finish)})...); err != nil {
		result, _ = a.result(err)
		return result
	}
	movedOn := loadbalancer.Result{Outcome: loadbalancer.Abandoned, Err: errMovedOn}
	if !c.join(a) {
		return movedOn
	}
	if a.header, _ = a.stream.Header(); a.header != nil {
		if !c.answer(a) {
			return movedOn
		}
		result.Leaving = takeMark(a.header)
	} else {
		// With no header there is no message either, only a status.
		if a.status = a.stream.RecvMsg(new(emptypb.Empty)); !errors.Is(a.status, io.EOF) {
			var answered bool
			if result, answered = a.result(a.status); !answered {
				return result
			}
		}
		_, result.Leaving = a.takeTrailer()
	}
	if remote, ok := peer.FromContext(a.stream.Context()); ok {
		a.peer = *remote
	}
	result.Reply = a
	return result
}

// send is SendMsg, with io.EOF for a stream that the picker has ended, as for any other end.
func (a *streamAttempt) send(message any) error {
	err := a.stream.SendMsg(message)
	if err != nil && a.wasRefused() {
		return io.EOF
	}
	return err
}

// Close ends an attempt that the caller will not get.
func (a *streamAttempt) Close() error {
	a.cancel()
	return nil
}

func (a *streamAttempt) trailerCopy() metadata.MD {
	trailer, _ := a.takeTrailer()
	return trailer.Copy()
}

func (a *streamAttempt) finish(err error) {
	a.finishMu.Lock()
	a.finished, a.finishErr = true, err
	notify := a.onFinish
	a.finishMu.Unlock()
	if notify != nil {
		notify(err)
	}
}

// whenFinished calls notify once grpc-go has ended the stream, which it may have already.
func (a *streamAttempt) whenFinished(notify func(error)) {
	a.finishMu.Lock()
	a.onFinish = notify
	finished, err := a.finished, a.finishErr
	a.finishMu.Unlock()
	if finished {
		notify(err)
	}
}
