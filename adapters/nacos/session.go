package nacos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	pb "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall/internal/deadline"
	"github.com/rollcall/rollcall/registry/connection"
)

var errAskedToMove = errors.New("the server asked its clients to reconnect")

// session is one connection to one server, which ties registrations and
// subscriptions to it. Once it has ended they are gone, and it is never resumed.
type session struct {
	*connection.Session
	life context.Context // the Session's, whose cause says why it ended

	dialer   *dialer
	server   server
	conn     *grpc.ClientConn
	began    time.Time
	clientIP string
	rNacos   bool

	mu     sync.Mutex
	topics map[service]*topic
}

// fail ends the session, unless it has ended. The next one tries another server first.
func (s *session) fail(cause error) {
	s.End(fmt.Errorf("lost the connection to %s: %w", s.server.grpc, cause))
}

// leaveForAnother gives up a server whose HTTP port fails, if there is a choice.
func (s *session) leaveForAnother(cause error) {
	if len(s.dialer.servers) > 1 {
		s.fail(cause)
	}
}

// receive answers the server's requests until the stream breaks.
func (s *session) receive(stream pb.BiRequestStream_RequestBiStreamClient) error {
	for {
		payload, err := stream.Recv()
		if err != nil {
			return s.explain(err)
		}
		m, err := unpack(payload)
		if err != nil {
			return err
		}
		kind := strings.TrimSuffix(payload.GetMetadata().GetType(), "Request")
		// If this fails, so does the next Recv, which knows why.
		_ = stream.Send(pack(kind+"Response", request{RequestID: m.RequestID, ResultCode: http.StatusOK}, s.clientIP, ""))
		switch {
		case kind == "ConnectReset":
			return errAskedToMove
		case kind == "NotifySubscriber" && m.ServiceInfo != nil:
			s.deliver(m.ServiceInfo)
		}
	}
}

func (s *session) ping(ctx context.Context) error {
	_, err := s.exchange(ctx, "HealthCheckRequest", request{}, "")
	return err
}

// call makes a request with the credentials.
func (s *session) call(ctx context.Context, kind string, body request) (answer message, err error) {
	err = s.dialer.account.use(ctx, s, func(token string) (err error) {
		if answer, err = s.exchange(ctx, kind, body, token); errors.Is(err, errUnknownConnection) {
			s.fail(err)
		}
		return err
	})
	return answer, err
}

// change is call for a request that alters what the session holds. One that got no
// answer might take effect after the next, so it ends the session.
func (s *session) change(ctx context.Context, kind string, body request) (answer message, err error) {
	err = s.dialer.account.use(ctx, s, func(token string) (err error) {
		if err := ctx.Err(); err != nil {
			return err
		}
		patient, cancel := deadline.ForWrite(ctx)
		defer cancel()
		if answer, err = s.exchange(patient, kind, body, token); err != nil && refusalOf(err).code == 0 {
			if ctx.Err() != nil {
				err = fmt.Errorf("no answer: %w", ctx.Err())
			}
			s.fail(err)
		}
		return err
	})
	return answer, err
}

func (s *session) exchange(ctx context.Context, kind string, body request, token string, options ...grpc.CallOption) (message, error) {
	payload, err := pb.NewRequestClient(s.conn).Request(ctx, pack(kind, body, s.clientIP, token), options...)
	if err != nil && s.life.Err() == nil && ctx.Err() != nil {
		return message{}, fmt.Errorf("no answer: %w", ctx.Err())
	} else if err != nil {
		return message{}, s.explain(err)
	}
	answer, err := unpack(payload)
	if err != nil {
		return answer, err
	}
	return answer, answer.failure()
}

// explain turns an error of gRPC's into one that a caller cannot mistake for its own call's status.
func (s *session) explain(err error) error {
	if cause := context.Cause(s.life); cause != nil {
		return cause
	}
	return errors.New(status.Convert(err).Message())
}
