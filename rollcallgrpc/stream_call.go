package rollcallgrpc

import (
	"errors"
	"io"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

const (
	// replayLimit is how much a stream may have sent before a message that it keeps.
	// It is well under the 64 KiB that grpc-go queues without blocking, so neither
	// sending a kept message nor sending them all again waits for the peer.
	replayLimit = 32 << 10
	// messageOverhead covers a message's frame and what compression may add to a short one.
	messageOverhead = 32
)

// streamCall is the [loadbalancer.Sender] of one stream, and its sending side. Until
// there is an answer, it keeps the caller's messages for further attempts.
type streamCall struct {
	desc    *grpc.StreamDesc
	cc      *grpc.ClientConn
	method  string
	open    grpc.Streamer
	options callOptions
	opened  chan struct{} // closed when the first attempt has a stream

	mu        sync.Mutex
	changed   sync.Cond // of live or committed
	live      []*streamAttempt
	kept      []proto.Message
	keptBytes int
	closed    bool // by CloseSend
	committed bool // kept is not the whole request, so live can only shrink
}

func newStreamCall(desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, options callOptions) *streamCall {
	c := &streamCall{desc: desc, cc: cc, method: method, open: open, options: options, opened: make(chan struct{})}
	c.changed.L = &c.mu
	return c
}

func (c *streamCall) wasOpened() bool {
	select {
	case <-c.opened:
		return true
	default:
		return false
	}
}

func (c *streamCall) CanResend() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.committed
}

// join sends an attempt the request so far, and from then on what the caller sends.
func (c *streamCall) join(a *streamAttempt) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.committed {
		return false
	}
	for _, message := range c.kept {
		if a.stream.SendMsg(message) != nil {
			break // The stream's status says why.
		}
	}
	if c.closed {
		_ = a.stream.CloseSend()
	}
	c.live = append(c.live, a)
	c.changed.Broadcast()
	if !c.wasOpened() {
		close(c.opened)
	}
	return true
}

func (c *streamCall) leave(a *streamAttempt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.live = slices.DeleteFunc(c.live, func(other *streamAttempt) bool { return other == a })
}

// settle leaves only the attempt that counts, which may be nil.
func (c *streamCall) settle(winner *streamAttempt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.live, c.kept, c.committed = nil, nil, true
	if winner != nil && winner.status == nil {
		c.live = append(c.live, winner)
	}
	c.changed.Broadcast()
}

// SendMsg implements [grpc.ClientStream].
func (c *streamCall) SendMsg(message any) error {
	c.mu.Lock()
	if m, ok := message.(proto.Message); ok && !c.committed && !c.closed && c.keptBytes < replayLimit {
		defer c.mu.Unlock()
		return c.sendAndKeep(m)
	}
	only := c.commit()
	c.mu.Unlock()

	err := io.EOF
	if only != nil {
		err = only.send(message)
	}
	if errors.Is(err, io.EOF) && !c.desc.ClientStreams {
		return nil // Generated code would return it in place of the status.
	}
	return err
}

func (c *streamCall) sendAndKeep(message proto.Message) error {
	c.kept = append(c.kept, proto.Clone(message)) // Callers reuse theirs.
	c.keptBytes += proto.Size(message) + messageOverhead
	for _, a := range c.live {
		if err := a.send(message); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}

// commit ties the stream to one attempt, and returns that, or nil if the stream is over.
func (c *streamCall) commit() *streamAttempt {
	for len(c.live) == 0 && !c.committed {
		c.changed.Wait()
	}
	c.kept, c.committed = nil, true
	if len(c.live) == 0 {
		return nil
	}
	// Of two, the earlier is on a frozen instance, unless it has just answered.
	only := c.live[len(c.live)-1]
	if c.live[0].answered {
		only = c.live[0]
	}
	for _, a := range c.live {
		if a != only {
			a.cancel()
		}
	}
	c.live = append(c.live[:0], only)
	return only
}

// answer lets an attempt count as answered, unless the stream has gone on without it.
func (c *streamCall) answer(a *streamAttempt) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	a.answered = slices.Contains(c.live, a)
	return a.answered
}

// CloseSend implements [grpc.ClientStream].
func (c *streamCall) CloseSend() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, a := range c.live {
		_ = a.stream.CloseSend() // It never fails, and never blocks.
	}
	return nil
}
