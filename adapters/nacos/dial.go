package nacos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"time"

	"github.com/cenkalti/backoff/v5"
	pb "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"

	"github.com/rollcall/rollcall/registry/connection"
)

const (
	firstAnswerTimeout = 3 * time.Second
	diagnosisTimeout   = 500 * time.Millisecond // on top of what is left of the first answer's time
	maxMessageBytes    = 128 << 20              // a list of 100,000 instances, each with all the metadata it may have
)

// rNacosConnectionID ends in the client's ":port". Alibaba's server writes "_port".
var rNacosConnectionID = regexp.MustCompile(`:\d+$`)

// dialer opens sessions.
type dialer struct {
	options options
	servers map[string]server // by HTTP address
	web     *web
	account *account
}

func newDialer(options options, servers []server) *dialer {
	d := &dialer{options: options, servers: map[string]server{}, web: newWeb(options)}
	d.account = &account{username: options.Username, password: options.Password, web: d.web}
	for _, s := range servers {
		d.servers[s.http] = s
	}
	return d
}

// connect returns how a link opens its sessions. Patient ones are kept through a silence.
func (d *dialer) connect(patient bool) connection.Connect[*session] {
	return func(_ context.Context, shared *connection.Session, address string) (*session, error) {
		s := &session{Session: shared, life: shared.Context(), dialer: d, server: d.servers[address], began: time.Now(), topics: map[service]*topic{}}
		for _, step := range []func() error{s.dial, s.greet, s.setUp} {
			if err := step(); err != nil {
				return nil, err
			}
		}
		s.Go(func() { s.fail(s.keepChecking(patient)) })
		return s, nil
	}
}

func (s *session) dial() (err error) {
	security := insecure.NewCredentials()
	if tls := s.dialer.options.TLS; tls.IsSet() {
		settings, err := tls.Load()
		if err != nil {
			return err
		}
		security = credentials.NewTLS(settings)
	}
	s.conn, err = grpc.NewClient("passthrough:///"+s.server.grpc, grpc.WithTransportCredentials(security),
		grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)))
	if err == nil {
		s.OnEnd(func() { s.conn.Close() })
	}
	return err
}

// greet finds out which kind of server this is.
func (s *session) greet() error {
	ctx, cancel := context.WithCancelCause(s.life)
	defer cancel(nil)
	defer time.AfterFunc(firstAnswerTimeout, func() { cancel(fmt.Errorf("no answer in %s", firstAnswerTimeout)) }).Stop()
	var ends peer.Peer
	check, err := s.exchange(ctx, "ServerCheckRequest", request{}, "", grpc.Peer(&ends))
	if err != nil {
		return s.diagnose(cmp.Or(context.Cause(ctx), err))
	}
	s.rNacos = rNacosConnectionID.MatchString(check.ConnectionID)
	if local, ok := ends.LocalAddr.(*net.TCPAddr); ok {
		s.clientIP = local.IP.String()
	}
	return nil
}

// diagnose tells a server that is down from the commonest mistake: only its HTTP port is open.
func (s *session) diagnose(err error) error {
	if refusalOf(err).code == 0 && !errors.Is(err, errUnknownConnection) {
		ctx, cancel := context.WithTimeout(s.life, max(firstAnswerTimeout-time.Since(s.began), 0)+diagnosisTimeout)
		defer cancel()
		if _, probe := s.dialer.web.send(ctx, s.server, endpoint{http.MethodGet, "/"}, nil, ""); probe == nil || refusalOf(probe).code != 0 {
			return fmt.Errorf("it answers HTTP, but its gRPC port %s does not work: "+
				"open that port too, or correct grpc_port or tls (Nacos 1.x has no such port): %w", s.server.grpc, err)
		}
	}
	return fmt.Errorf("gRPC at %s: %w", s.server.grpc, err)
}

// setUp opens the stream on which the server pushes.
func (s *session) setUp() error {
	stream, err := pb.NewBiRequestStreamClient(s.conn).RequestBiStream(s.life)
	if err != nil {
		return s.explain(err)
	}
	setup := request{ClientVersion: "Rollcall-Go-Client", Labels: map[string]string{"source": "sdk", "module": "naming"}}
	if err := stream.Send(pack("ConnectionSetupRequest", setup, s.clientIP, "")); err != nil {
		return s.explain(err)
	}
	s.Go(func() { s.fail(s.receive(stream)) })

	// Nothing acknowledges the setup: requests fail until the server has got to it.
	_, err = backoff.Retry(s.life, func() (message, error) {
		answer, err := s.exchange(s.life, "HealthCheckRequest", request{}, "")
		if err != nil && !errors.Is(err, errUnknownConnection) {
			err = backoff.Permanent(err)
		}
		return answer, err
	}, backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 2 * time.Millisecond, Multiplier: 2, MaxInterval: 100 * time.Millisecond}))
	return err
}
