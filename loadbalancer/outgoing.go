package loadbalancer

import (
	"cmp"
	"context"
	"maps"
	"net/http"

	"github.com/rollcall/rollcall/loadbalancer/routing"
)

// Outgoing is an attempt that is about to be sent. It is valid only during [Observer.Send].
type Outgoing struct {
	// Protocol is the name of the protocol, such as "http".
	Protocol string
	// Endpoint is the instance that will be called.
	Endpoint *Endpoint
	// Number is 1 for a call's first attempt.
	Number int
	// Method is the HTTP method. It is empty in other protocols.
	Method string
	// Path is the URL's path, or gRPC's full method name.
	Path string

	callHeader routing.Header
	header     map[string][]string // nil stands for callHeader
	copied     bool
}

// SetHeader sets a header, or gRPC metadata, for this attempt alone.
func (o *Outgoing) SetHeader(name, value string) {
	if !o.copied {
		shared := o.header
		if shared == nil {
			shared = o.callHeader.Fields()
		}
		o.header, o.copied = make(map[string][]string, len(shared)+1), true
		maps.Copy(o.header, shared)
	}
	o.header[o.callHeader.Key(name)] = []string{value}
}

// observedSender stands in for a call's sender only if there is a Send hook.
type observedSender struct {
	Sender
	hook func(context.Context, *Outgoing) context.Context
	call routing.Call
}

func (s *observedSender) Send(ctx context.Context, attempt *Attempt, header map[string][]string) Result {
	out := &Outgoing{
		Protocol: attempt.endpoint.peer.binding.protocol.Name, Endpoint: attempt.endpoint, Number: int(attempt.number),
		Path: s.call.Path, callHeader: s.call.Header, header: header,
	}
	if x, ok := s.Sender.(*exchange); ok {
		out.Method = cmp.Or(x.req.Method, http.MethodGet)
	}
	attempt.ctx = s.hook(ctx, out)
	return s.Sender.Send(attempt.ctx, attempt, out.header)
}
