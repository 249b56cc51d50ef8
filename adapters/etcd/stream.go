package etcd

import (
	"context"
	"fmt"
	"strings"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/connection"
)

// stream carries many watches. It keeps the token that it was opened with, and takes
// no new watch once that expires, so each token gets a stream of its own.
type stream struct {
	token  string
	client pb.Watch_WatchClient
	close  context.CancelFunc

	// Guarded by conn.streamMu, as is client.Send.
	users  int
	lastID int64

	mu      sync.Mutex
	inboxes map[int64]*inbox // by watch ID
}

type inbox = connection.Inbox[*pb.WatchResponse]

// span is one key, or with an end, the keys before that.
type span struct{ key, end string }

func under(prefix string) span { return span{prefix, clientv3.GetPrefixRangeEnd(prefix)} }

// follow gives apply every change to the spans after a revision, until either fails.
func (c *conn) follow(ctx context.Context, spans []span, after int64, apply func([]*mvccpb.Event) error) error {
	news := connection.NewInbox[*pb.WatchResponse]()
	leave, err := c.subscribe(spans, after+1, news)
	if err != nil {
		return err
	}
	defer leave()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-news.Filled():
		}
		var events []*mvccpb.Event
		for _, response := range news.Take() {
			if response.Canceled {
				return whyCanceled(response)
			}
			events = append(events, response.Events...)
		}
		if len(events) == 0 {
			continue
		}
		if err := apply(events); err != nil {
			return err
		}
	}
}

func whyCanceled(response *pb.WatchResponse) error {
	switch {
	case response.CompactRevision != 0:
		return rpctypes.ErrCompacted
	case strings.Contains(response.CancelReason, rpctypes.ErrPermissionDenied.Error()):
		return fmt.Errorf("%w: %w", registry.ErrDenied, rpctypes.ErrPermissionDenied)
	}
	return fmt.Errorf("the server ended the watch: %q", response.CancelReason)
}

// subscribe ignores errors from Send: the stream's reader gets their cause and ends the session.
func (c *conn) subscribe(spans []span, from int64, news *inbox) (leave func(), err error) {
	token := c.currentToken()
	c.streamMu.Lock()
	defer c.streamMu.Unlock()
	if c.stream == nil || c.stream.token != token {
		if err := c.replaceStream(token); err != nil {
			return nil, err
		}
	}
	s := c.stream
	s.users++
	ids := make([]int64, len(spans))
	for i, keys := range spans {
		s.lastID++
		ids[i] = s.lastID
		s.mu.Lock()
		s.inboxes[s.lastID] = news
		s.mu.Unlock()
		_ = s.client.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{
			WatchId: s.lastID, Key: []byte(keys.key), RangeEnd: []byte(keys.end), StartRevision: from,
		}}})
	}
	return func() { c.unsubscribe(s, ids) }, nil
}

func (c *conn) unsubscribe(s *stream, ids []int64) {
	c.streamMu.Lock()
	defer c.streamMu.Unlock()
	for _, id := range ids {
		s.mu.Lock()
		delete(s.inboxes, id)
		s.mu.Unlock()
		_ = s.client.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CancelRequest{CancelRequest: &pb.WatchCancelRequest{WatchId: id}}})
	}
	if s.users--; s.users == 0 && s != c.stream {
		s.close()
	}
}

// replaceStream opens a stream for new watches. c.streamMu is held.
func (c *conn) replaceStream(token string) error {
	ctx, cancel := context.WithCancel(outgoing(c.session.Context(), token))
	client, err := pb.NewWatchClient(c.grpc).Watch(ctx)
	if err != nil {
		cancel()
		return c.explain(err)
	}
	if c.stream != nil && c.stream.users == 0 {
		c.stream.close()
	}
	s := &stream{token: token, client: client, close: cancel, inboxes: map[int64]*inbox{}}
	c.stream = s
	c.session.Go(func() {
		if err := s.read(); ctx.Err() == nil {
			c.session.End(err)
		}
	})
	return nil
}

func (s *stream) read() error {
	var answered int64
	for {
		response, err := s.client.Recv()
		if err != nil {
			return err
		}
		id := response.WatchId
		if response.Created { // A refusal does not name its watch, but answers come in order.
			answered++
			id = answered
		}
		s.mu.Lock()
		if news := s.inboxes[id]; news != nil {
			news.Add(response)
		}
		s.mu.Unlock()
	}
}
