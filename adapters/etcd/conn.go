package etcd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/connection"
)

const probeInterval = 1500 * time.Millisecond

var errDataLost = errors.New("the cluster has lost its data or was restored")

// conn is a connection to one member.
type conn struct {
	session  *connection.Session
	grpc     *grpc.ClientConn
	kv       clientv3.KV
	leases   pb.LeaseClient
	username string
	password registry.Secret

	tokenMu sync.Mutex // held during a login, so that there is one for all callers
	token   string

	streamMu sync.Mutex
	stream   *stream // the one that takes new watches
}

func connect(ctx context.Context, session *connection.Session, server string, o options, probeKey string) (*conn, error) {
	transport := insecure.NewCredentials()
	if o.TLS.IsSet() {
		settings, err := o.TLS.Load()
		if err != nil {
			return nil, err
		}
		transport = credentials.NewTLS(settings)
	}
	handshake := grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: connection.AnswerTimeout}
	if len(o.Servers) == 1 { // There is nowhere else to go.
		handshake.MinConnectTimeout *= 2
	}
	c := &conn{session: session, username: o.Username, password: o.Password}
	var err error
	c.grpc, err = grpc.NewClient("passthrough:///"+server, grpc.WithTransportCredentials(transport), grpc.WithConnectParams(handshake),
		grpc.WithNoProxy(), grpc.WithUnaryInterceptor(c.intercept), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, err
	}
	session.OnEnd(func() { c.grpc.Close() })
	c.kv, c.leases = clientv3.NewKVFromKVClient(pb.NewKVClient(c.grpc), nil), pb.NewLeaseClient(c.grpc)
	if err := c.login(ctx, ""); err != nil {
		return nil, err
	}

	// One read stands for every watch: it needs a quorum, and shows a wipe behind a gateway that stays up.
	var last *pb.ResponseHeader
	probe := func(ctx context.Context) error {
		response, err := c.kv.Get(ctx, probeKey, clientv3.WithCountOnly())
		if err != nil {
			return err
		}
		if last != nil && (response.Header.ClusterId != last.ClusterId || response.Header.Revision < last.Revision) {
			return errDataLost
		}
		last = response.Header
		return nil
	}
	if err := probe(ctx); err != nil {
		return nil, err
	}
	session.Probe(probeInterval, probe)
	return c, nil
}

// intercept adds the token to a call, and logs in again if it has expired or
// the server has turned authentication on.
func (c *conn) intercept(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	if method == pb.Auth_Authenticate_FullMethodName {
		return invoke(outgoing(ctx, ""), method, request, reply, cc, opts...)
	}
	token := c.currentToken()
	err := invoke(outgoing(ctx, token), method, request, reply, cc, opts...)
	expired := isAny(err, rpctypes.ErrInvalidAuthToken, rpctypes.ErrAuthOldRevision)
	// Without a token, the server judges a client by its certificate, if it has one.
	nowNeeded := token == "" && isAny(err, rpctypes.ErrUserEmpty, rpctypes.ErrPermissionDenied)
	if c.username != "" && (expired || nowNeeded) {
		if err := c.login(ctx, token); err != nil {
			return err
		}
		err = invoke(outgoing(ctx, c.currentToken()), method, request, reply, cc, opts...)
	}
	return c.explain(err)
}

// outgoing also asks a member without a leader to fail rather than fall silent.
func outgoing(ctx context.Context, token string) context.Context {
	pairs := metadata.Pairs(rpctypes.MetadataRequireLeaderKey, rpctypes.MetadataHasLeader)
	if token != "" {
		pairs.Set(rpctypes.TokenFieldNameGRPC, token)
	}
	return metadata.NewOutgoingContext(ctx, pairs)
}

func (c *conn) currentToken() string {
	c.tokenMu.Lock()
	defer c.tokenMu.Unlock()
	return c.token
}

// login replaces the stale token, unless another caller already has.
func (c *conn) login(ctx context.Context, stale string) error {
	c.tokenMu.Lock()
	defer c.tokenMu.Unlock()
	if c.username == "" || c.token != stale {
		return nil
	}
	password, err := c.password.Reveal()
	if err != nil {
		return err
	}
	response, err := pb.NewAuthClient(c.grpc).Authenticate(ctx, &pb.AuthenticateRequest{Name: c.username, Password: password})
	if err != nil && !isAny(err, rpctypes.ErrAuthNotEnabled) {
		return c.explain(err)
	}
	c.token = response.GetToken()
	return nil
}

// explain marks refused credentials, and leaves a member that cannot serve.
func (c *conn) explain(err error) error {
	switch {
	case isAny(err, rpctypes.ErrUserEmpty) && c.username == "":
		return fmt.Errorf("%w: the server needs a username and password", registry.ErrDenied)
	case isAny(err, rpctypes.ErrAuthFailed, rpctypes.ErrPermissionDenied):
		return fmt.Errorf("%w: %w", registry.ErrDenied, rpctypes.Error(err))
	case status.Code(err) == codes.Unavailable:
		c.session.End(err)
	}
	return err
}

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(rpctypes.Error(err), kind) })
}

// renew restarts a lease's time to live, and reports whether it still exists.
func (c *conn) renew(ctx context.Context, lease int64) (bool, error) {
	ctx, cancel := context.WithCancel(outgoing(ctx, c.currentToken()))
	defer cancel()
	renewals, err := c.leases.LeaseKeepAlive(ctx)
	if err != nil {
		return false, c.explain(err)
	}
	_ = renewals.Send(&pb.LeaseKeepAliveRequest{ID: lease}) // Recv has the cause of a failure.
	response, err := renewals.Recv()
	return response.GetTTL() > 0, c.explain(err)
}
