package nacos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	pb "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"
)

const (
	firstAnswerTimeout = 3 * time.Second
	setupTimeout       = 10 * time.Second // for a server that has answered, and is busy
	diagnosisTimeout   = time.Second
	maxMessageBytes    = 128 << 20 // a list of 100,000 instances, each with all the metadata it may have
)

// rNacosConnectionID ends in the client's ":port". Alibaba's server writes "_port".
var rNacosConnectionID = regexp.MustCompile(`:\d+$`)

// dialer opens sessions, on the last server that worked or else on the next.
type dialer struct {
	options Options
	servers []server
	current atomic.Int64 // index into servers
	web     *web
	account *account
}

func newDialer(options Options, servers []server) *dialer {
	d := &dialer{options: options, servers: servers, web: newWeb(options)}
	d.account = &account{username: options.Username, password: options.Password, web: d.web}
	d.current.Store(rand.Int64N(int64(len(servers)))) // Spreads a fleet over the nodes.
	return d
}

func (d *dialer) dial(ctx context.Context) (*session, error) {
	failures := make([]error, len(d.servers))
	first := int(d.current.Load())
	for i := range d.servers {
		at := (first + i) % len(d.servers)
		s, err := d.connect(ctx, d.servers[at])
		if err == nil {
			d.current.Store(int64(at))
			return s, nil
		}
		failures[at] = err
	}
	ctx, cancel := context.WithTimeout(ctx, diagnosisTimeout)
	defer cancel()
	for at, err := range failures {
		failures[at] = d.diagnose(ctx, d.servers[at], err)
	}
	return nil, errors.Join(failures...)
}

// avoid makes the next dial start at another server.
func (d *dialer) avoid(failed server) {
	if at := d.current.Load(); d.servers[at] == failed {
		d.current.CompareAndSwap(at, (at+1)%int64(len(d.servers)))
	}
}

// diagnose tells a server that is down from the commonest mistake: only its HTTP port is open.
func (d *dialer) diagnose(ctx context.Context, to server, err error) error {
	if refusalOf(err).code == 0 && !errors.Is(err, errUnknownConnection) {
		if _, probe := d.web.send(ctx, to, endpoint{http.MethodGet, "/"}, nil, ""); probe == nil || refusalOf(probe).code != 0 {
			return fmt.Errorf("%s answers HTTP, but its gRPC port %s does not work: "+
				"open that port too, or correct grpc_port or tls (Nacos 1.x has no such port): %w", to.http, to.grpc, err)
		}
	}
	return fmt.Errorf("%s (gRPC at %s): %w", to.http, to.grpc, err)
}

// connect returns a session that lasts no longer than life.
func (d *dialer) connect(life context.Context, to server) (*session, error) {
	security := insecure.NewCredentials()
	if d.options.TLS.IsSet() {
		settings, err := d.options.TLS.Load()
		if err != nil {
			return nil, err
		}
		security = credentials.NewTLS(settings)
	}
	conn, err := grpc.NewClient("passthrough:///"+to.grpc, grpc.WithTransportCredentials(security),
		grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)))
	if err != nil {
		return nil, err
	}
	s := &session{dialer: d, server: to, conn: conn, began: time.Now(), topics: map[service]*topic{}}
	s.life, s.end = context.WithCancelCause(life)
	if err := s.handshake(); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) handshake() error {
	var ends peer.Peer
	timeout := time.AfterFunc(firstAnswerTimeout, func() { s.end(fmt.Errorf("no answer in %s", firstAnswerTimeout)) })
	check, err := s.exchange(s.life, "ServerCheckRequest", request{}, "", grpc.Peer(&ends))
	if timeout.Stop(); err != nil {
		return err
	}
	defer time.AfterFunc(setupTimeout, func() { s.end(fmt.Errorf("%w after %s", errUnknownConnection, setupTimeout)) }).Stop()
	s.rNacos = rNacosConnectionID.MatchString(check.ConnectionID)
	if local, ok := ends.LocalAddr.(*net.TCPAddr); ok {
		s.clientIP = local.IP.String()
	}

	stream, err := pb.NewBiRequestStreamClient(s.conn).RequestBiStream(s.life)
	if err != nil {
		return s.explain(err)
	}
	setup := request{ClientVersion: "Rollcall-Go-Client", Labels: map[string]string{"source": "sdk", "module": "naming"}}
	if err := stream.Send(pack("ConnectionSetupRequest", setup, s.clientIP, "")); err != nil {
		return s.explain(err)
	}
	s.running.Go(func() { s.fail(s.receive(stream)) })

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
