package rollcallgrpc

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
)

var (
	errUnprocessed = errors.New("the connection closed or refused the call before it ran")

	errNotBalanced = status.Error(codes.Internal,
		"a channel with Rollcall's dial options calls only services: write its target as "+targetPrefix+"service")
	errOtherPolicy = status.Error(codes.Internal,
		`the channel's service config replaces Rollcall's: add "loadBalancingConfig": [{"`+Scheme+`": {}}] to it, and name no other policy`)
)

// callError is the error of a call that got no answer. It has a gRPC status, and
// wraps the balancer's error and the context's.
type callError struct {
	status *status.Status
	causes []error
}

func newCallError(ctx context.Context, err error) error {
	code, causes := codes.Unavailable, []error{err}
	last, hasCode := errors.AsType[attemptError](err)
	switch {
	case ctx.Err() != nil:
		code, causes = status.FromContextError(ctx.Err()).Code(), append(causes, ctx.Err())
	case hasCode:
		if code = status.Code(last.cause); code == codes.DeadlineExceeded { // from a service config's timeout
			causes = append(causes, context.DeadlineExceeded)
		}
	case errors.Is(err, routing.ErrInvalid):
		code = codes.InvalidArgument
	case errors.Is(err, loadbalancer.ErrTooManyServices):
		code = codes.ResourceExhausted
	}
	return &callError{status.New(code, err.Error()), causes}
}

func (e *callError) Error() string              { return e.status.String() }
func (e *callError) GRPCStatus() *status.Status { return e.status }
func (e *callError) Unwrap() []error            { return e.causes }

// attemptError is grpc-go's error for one attempt, worded to stand in a list of them.
type attemptError struct{ cause error }

func (e attemptError) Error() string {
	s := status.Convert(e.cause)
	return s.Code().String() + ": " + s.Message()
}

func (e attemptError) Unwrap() error { return e.cause }

// answerError stands for an instance's own error in logs and views. It leaves out
// the message, which is for the caller alone: a handler may have put a secret in it.
type answerError codes.Code

func (e answerError) Error() string { return "status " + codes.Code(e).String() }

// GRPCCode lets rollcallotel, which does not link gRPC, read the status that ended a stream's context.
func (e answerError) GRPCCode() int { return int(e) }
