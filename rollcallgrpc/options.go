package rollcallgrpc

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

// balanced marks the options of an attempt. It is not in the context, where it
// would also mark calls that an inner interceptor makes for itself.
type balanced struct{ grpc.EmptyCallOption }

func isBalanced(option grpc.CallOption) bool {
	_, ok := option.(balanced)
	return ok
}

// callOptions are the caller's. Those that receive results are kept from the
// attempts, of which two can run at once, and get the results of the one that counts.
type callOptions []grpc.CallOption

func receivesResult(option grpc.CallOption) bool {
	switch option.(type) {
	case grpc.HeaderCallOption, grpc.TrailerCallOption, grpc.PeerCallOption, grpc.OnFinishCallOption:
		return true
	}
	return false
}

// appendShared adds the options that every attempt gets.
func (o callOptions) appendShared(options []grpc.CallOption) []grpc.CallOption {
	for _, option := range o {
		if !receivesResult(option) {
			options = append(options, option)
		}
	}
	return append(options, balanced{})
}

func (o callOptions) waitsForReady() (waits bool) {
	for _, option := range o {
		if option, ok := option.(grpc.FailFastCallOption); ok {
			waits = !option.FailFast
		}
	}
	return waits
}

// envelope is what comes with an answer, besides its messages and status.
type envelope struct {
	header, trailer metadata.MD
	peer            peer.Peer
}

// deliver ends the call. The envelope is nil if no instance answered.
func (o callOptions) deliver(answer *envelope, err error) {
	if answer != nil {
		for _, option := range o {
			switch option := option.(type) {
			case grpc.HeaderCallOption:
				*option.HeaderAddr = answer.header
			case grpc.TrailerCallOption:
				*option.TrailerAddr = answer.trailer
			case grpc.PeerCallOption:
				*option.PeerAddr = answer.peer
			}
		}
	}
	for _, option := range o {
		if option, ok := option.(grpc.OnFinishCallOption); ok {
			option.OnFinish(err)
		}
	}
}
