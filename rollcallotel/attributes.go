package rollcallotel

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/loadbalancer/routing"
)

const (
	protocolKey = attribute.Key("rollcall.protocol")
	stateKey    = attribute.Key("rollcall.state")
	racedKey    = attribute.Key("rollcall.raced")
	streamKey   = attribute.Key("rollcall.stream")
	registryKey = attribute.Key("rollcall.registry")
	attemptKey  = attribute.Key("rollcall.attempt")
	instanceKey = attribute.Key("rollcall.instance.id")
	versionKey  = attribute.Key("rollcall.instance.version")
	zoneKey     = attribute.Key("rollcall.instance.zone")
)

const (
	protocolHTTP = "http"
	protocolGRPC = "grpc"

	noStatus          = -1
	grpcUnknown       = 2
	grpcUnimplemented = 12
)

// grpcCodes is here so that a service without gRPC does not link it.
var grpcCodes = strings.Fields(`OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS
	PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL
	UNAVAILABLE DATA_LOSS UNAUTHENTICATED`)

var httpMethods = strings.Fields("GET HEAD POST PUT DELETE CONNECT OPTIONS TRACE PATCH QUERY")

// refusals name why a call found no instance.
var refusals = []struct {
	err  error
	name string
}{
	{loadbalancer.ErrNoList, "no_list"},
	{routing.ErrNoMatch, "no_match"},
	{loadbalancer.ErrNoInstances, "no_instances"},
	{routing.ErrInvalid, "invalid_route"},
	{loadbalancer.ErrTooManyServices, "too_many_services"},
	{loadbalancer.ErrClosed, "closed"},
}

// target is who was called, and how.
type target struct{ protocol, service string }

func (t target) attributes(more ...attribute.KeyValue) []attribute.KeyValue {
	return append(more, protocolKey.String(t.protocol), semconv.ServerAddress(t.service))
}

// exchange is a request and its end, in the terms of the HTTP and RPC conventions.
type exchange struct {
	target
	method string
	verdict
}

// verdict is how an attempt or a call ended.
type verdict struct {
	status    int
	errorType string // empty for a success
}

func (x exchange) attributes() []attribute.KeyValue {
	all := append(make([]attribute.KeyValue, 0, 5), semconv.ServerAddress(x.service))
	switch x.protocol {
	case protocolHTTP:
		if all = append(all, semconv.HTTPRequestMethodKey.String(x.method)); x.status != noStatus {
			all = append(all, semconv.HTTPResponseStatusCode(x.status))
		}
	case protocolGRPC:
		if all = append(all, semconv.RPCSystemNameGRPC, semconv.RPCMethodKey.String(x.method)); x.status != noStatus {
			all = append(all, semconv.RPCStatusCodeKey.String(grpcCodes[x.status]))
		}
	default:
		all = append(all, protocolKey.String(x.protocol))
	}
	return withErrorType(all, x.errorType)
}

// call is a call with all its attempts, in any protocol.
type call struct {
	target
	errorType string
	stream    bool
}

func (c call) attributes() []attribute.KeyValue {
	all := c.target.attributes()
	if c.stream {
		all = append(all, streamKey.Bool(true))
	}
	return withErrorType(all, c.errorType)
}

func withErrorType(all []attribute.KeyValue, errorType string) []attribute.KeyValue {
	if errorType == "" {
		return all
	}
	return append(all, semconv.ErrorTypeKey.String(errorType))
}

func verdictOf(ctx context.Context, protocol string, outcome loadbalancer.Outcome, status int, stream bool) verdict {
	switch {
	case outcome == loadbalancer.Abandoned && isOverdue(ctx):
		return verdict{noStatus, "timeout"}
	case outcome > loadbalancer.Unavailable:
		return verdict{noStatus, outcome.String()}
	case protocol == protocolHTTP && status >= http.StatusBadRequest:
		return verdict{status, strconv.Itoa(status)}
	case protocol == protocolGRPC && status >= len(grpcCodes):
		return verdict{grpcUnknown, grpcCodes[grpcUnknown]}
	case protocol == protocolGRPC && status != 0:
		return verdict{status, grpcCodes[status]}
	case stream: // Its status comes at its end.
		return verdict{status: noStatus}
	case outcome != loadbalancer.Answered:
		return verdict{status, outcome.String()}
	}
	return verdict{status: status}
}

// streamEnd is the cause with which rollcallgrpc ends a stream's context, unless the caller has ended it first.
type streamEnd interface {
	error
	GRPCCode() int
}

// verdictOfStream is for the context of a gRPC stream that was answered, and has ended.
func verdictOfStream(ctx context.Context) (verdict, error) {
	cause := context.Cause(ctx)
	if end, ok := errors.AsType[streamEnd](cause); ok {
		return verdictOf(ctx, protocolGRPC, loadbalancer.Answered, end.GRPCCode(), false), cause
	}
	return verdictOf(ctx, protocolGRPC, loadbalancer.Abandoned, noStatus, false), ctx.Err()
}

func isOverdue(ctx context.Context) bool {
	deadline, set := ctx.Deadline()
	return set && time.Until(deadline) <= 0
}

func refusalOf(err error) verdict {
	for _, refusal := range refusals {
		if errors.Is(err, refusal.err) {
			return verdict{noStatus, refusal.name}
		}
	}
	return verdict{noStatus, other}
}
