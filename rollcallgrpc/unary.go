package rollcallgrpc

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rollcall/rollcall/loadbalancer"
)

// UnaryInterceptor routes a call, and tries other instances as far as that is safe.
// [Client.DialOptions] include it. Name it in a chain before them to give it a place
// there: only its first place counts. It passes on calls to other kinds of target.
func (c *Client) UnaryInterceptor(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	service, ok := serviceOf(cc, options)
	if !ok {
		return invoke(ctx, method, request, reply, cc, options...)
	}
	call := &unaryCall{cc: cc, invoke: invoke, method: method, request: request, reply: reply, options: options}
	if message, ok := reply.(proto.Message); ok {
		call.protoType = message.ProtoReflect().Type()
	}
	answer, attempt, err := c.do(ctx, service, method, call, call.options.waitsForReady())
	if err != nil {
		call.options.deliver(nil, err)
		return err
	}
	attempt.Done()
	best := answer.(*unaryAttempt)
	if best.err == nil && best.spare != nil {
		overwrite(reply, best.spare)
	}
	call.options.deliver(&best.answer, best.err)
	return best.err
}

// unaryCall is the [loadbalancer.Sender] of one unary call.
type unaryCall struct {
	cc             *grpc.ClientConn
	invoke         grpc.UnaryInvoker
	method         string
	request, reply any
	options        callOptions
	protoType      protoreflect.MessageType // of reply, which cannot be asked while an attempt writes it

	replyTaken atomic.Bool // an attempt is decoding into reply, or has filled it
	begun      atomic.Bool
	first      unaryAttempt // here, to save most calls an allocation
}

type unaryAttempt struct {
	attempt
	answer envelope
	spare  any // holds the reply, if another attempt had the caller's
	err    error
	room   [2]grpc.CallOption // for those of most calls
}

func (*unaryAttempt) Close() error { return nil }

func (*unaryCall) CanResend() bool { return true }

func (c *unaryCall) Send(ctx context.Context, chosen *loadbalancer.Attempt, header map[string][]string) loadbalancer.Result {
	a := &c.first
	if c.begun.Swap(true) {
		a = new(unaryAttempt)
	}
	reply := c.reply
	if c.replyTaken.Swap(true) {
		if a.spare = c.newReply(); a.spare == nil {
			return loadbalancer.Result{Outcome: loadbalancer.Abandoned, Err: fmt.Errorf("cannot make a second reply of type %T", reply)}
		}
		reply = a.spare
	}
	a.begin(ctx, c.cc, chosen, header)
	own := a.room[:0]
	if slices.ContainsFunc(c.options, receivesResult) { // grpc-go copies the header, and the trailer has the drain mark too.
		own = append(own, grpc.Header(&a.answer.header), grpc.Peer(&a.answer.peer))
	}
	a.err = c.invoke(&a.attempt, c.method, c.request, reply, c.cc, c.options.appendShared(own)...)
	if a.err != nil && a.spare == nil {
		c.replyTaken.Store(false)
	}

	result, answered := a.result(a.err)
	if answered {
		var mark string
		a.answer.trailer, mark = a.takeTrailer()
		result.Reply, result.Leaving = a, cmp.Or(takeMark(a.answer.header), mark)
	}
	return result
}

// newReply returns an empty message of the reply's type, or nil if that is no pointer.
func (c *unaryCall) newReply() any {
	if c.protoType != nil {
		return c.protoType.New().Interface()
	}
	if kind := reflect.TypeOf(c.reply); kind != nil && kind.Kind() == reflect.Pointer {
		return reflect.New(kind.Elem()).Interface()
	}
	return nil
}

func overwrite(message, with any) {
	if message, ok := message.(proto.Message); ok {
		proto.Reset(message)
		proto.Merge(message, with.(proto.Message))
		return
	}
	reflect.ValueOf(message).Elem().Set(reflect.ValueOf(with).Elem())
}
