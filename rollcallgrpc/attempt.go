package rollcallgrpc

import (
	"context"
	"math"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall/loadbalancer"
)

// leavingKey is registration.HeaderLeaving as gRPC spells it.
const leavingKey = "rollcall-leaving"

// attempt is the context of one try of a call. It tells the picker which endpoint
// was chosen, and gathers the evidence of how far the try got.
type attempt struct {
	context.Context
	cc   *grpc.ClientConn
	link *link

	mu sync.Mutex
	evidence
	ranBefore bool // an inner interceptor has sent the call more than once
}

// evidence is that of the latest time that the attempt was passed to grpc-go.
type evidence struct {
	call     <-chan struct{} // the Done channel of grpc-go's own context, which tells those times apart
	conn     *connection     // nil until the picker has been asked
	handed   bool            // grpc-go has been given the connection
	from     int64           // how much had been written to it by then
	refusal  error           // why the picker ended the attempt
	sent     bool
	received bool
	trailer  metadata.MD
}

type attemptKey struct{}

func (a *attempt) begin(ctx context.Context, cc *grpc.ClientConn, chosen *loadbalancer.Attempt, header metadata.MD) {
	if header != nil {
		ctx = metadata.NewOutgoingContext(ctx, header)
	}
	a.Context, a.cc, a.link = ctx, cc, chosen.Endpoint().Link().(*link)
}

// Value implements [context.Context].
func (a *attempt) Value(key any) any {
	if key == (attemptKey{}) {
		return a
	}
	return a.Context.Value(key)
}

// pick gives grpc-go the channel's connection to the endpoint, once. It asks again
// only if the call did not run there, and then the balancer decides where it goes.
func (a *attempt) pick(ch *channel, call <-chan struct{}) (balancer.PickResult, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.call != call {
		a.ranBefore = a.ranBefore || a.handed && a.refusal == nil
		a.evidence = evidence{call: call}
	}
	if a.handed {
		a.conn.drop(errUnprocessed)
		return a.refuse(errUnprocessed)
	}
	if a.conn == nil {
		a.conn = ch.connectionTo(a.link)
	}
	switch state := a.conn.state.Load(); {
	case state == nil:
		return balancer.PickResult{}, balancer.ErrNoSubConnAvailable
	case state.err != nil:
		return a.refuse(state.err)
	}
	a.handed, a.from = true, a.conn.written()
	return balancer.PickResult{SubConn: a.conn.sub, Done: a.done}, nil
}

// refuse returns a status, as grpc-go makes a wait-for-ready call sit out any other error.
func (a *attempt) refuse(cause error) (balancer.PickResult, error) {
	a.refusal = cause
	return balancer.PickResult{}, status.Error(codes.Unavailable, cause.Error())
}

func (a *attempt) done(info balancer.DoneInfo) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sent, a.received, a.trailer = info.BytesSent, info.BytesReceived, info.Trailer
}

func (a *attempt) wasRefused() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.refusal != nil
}

// result says what came of an attempt that has ended with err, and whether that is an answer.
func (a *attempt) result(err error) (result loadbalancer.Result, answered bool) {
	if err == nil {
		return result, true
	}
	// The server can notice the deadline first, and that is no fault of its own.
	if end, set := a.Deadline(); set && !time.Now().Before(end) {
		<-a.Done()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	result = loadbalancer.Result{Outcome: loadbalancer.Abandoned, Err: attemptError{err}}
	switch code := status.Code(err); {
	case a.refusal != nil:
		result.Outcome, result.Err = loadbalancer.Unsent, a.refusal
		if !a.handed && a.conn.neverOpened() {
			result.Outcome = loadbalancer.Unreachable
		}
	case a.Err() != nil:
		if !a.sent {
			result.Outcome = loadbalancer.Unsent
		}
	case a.received:
		result.Outcome, result.Status, answered = outcomeOfAnswer(code), uint16(min(code, math.MaxUint16)), true
		result.Err = answerError(code)
	case code != codes.Unavailable: // The request or the channel is at fault.
	case a.conn == nil && a.cc.GetState() == connectivity.TransientFailure: // which our policy never is
		result.Err = attemptError{errOtherPolicy}
	case a.sent && a.conn.neverDelivered(a.from):
		result.Outcome = loadbalancer.Unsent
	case a.sent:
		result.Outcome = loadbalancer.Broken
	}
	if a.ranBefore && (result.Outcome == loadbalancer.Unsent || result.Outcome == loadbalancer.Unreachable) {
		result.Outcome = loadbalancer.Broken
	}
	return result, answered
}

// outcomeOfAnswer follows gRPC's mapping to HTTP statuses. Unknown is what a
// handler's plain error, or a Java exception, becomes.
func outcomeOfAnswer(code codes.Code) loadbalancer.Outcome {
	switch code {
	case codes.Unavailable:
		return loadbalancer.Unavailable
	case codes.Internal, codes.Unknown, codes.DataLoss, codes.DeadlineExceeded:
		return loadbalancer.Faulted
	default:
		return loadbalancer.Answered
	}
}

// takeTrailer returns the trailer, if the attempt has ended, and its drain mark apart.
func (a *attempt) takeTrailer() (trailer metadata.MD, mark string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.trailer, takeMark(a.trailer)
}

// takeMark removes the drain mark, which a proxy would pass on, and returns it.
func takeMark(md metadata.MD) string {
	marks := md[leavingKey]
	if len(marks) == 0 {
		return ""
	}
	delete(md, leavingKey)
	return marks[0]
}
