package nacos_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	pb "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/rollcall/rollcall/internal/testserver"
)

// scripted plays Alibaba's server where that differs from r-nacos. The tests that
// run on it also run on the real one, when ROLLCALL_TEST_NACOS_HOME is set.
type scripted struct {
	script
	grpcPort int

	mu        sync.Mutex
	clients   map[string]*scriptedClient // by address
	edits     map[string]host            // an operator's, by service and address
	protected map[string]bool            // by service
	tokens    map[string]time.Time       // when each expires
	requests  map[string]int             // by kind
	pushing   sync.WaitGroup
}

type script struct {
	version3      bool
	login         bool
	tokenLifetime time.Duration
	tls           *testserver.Certificate
	plainHTTP     bool
	contextPath   string
	// refuse returns an error code for the nth request of a kind, or 0.
	refuse func(kind string, nth int) int
}

type scriptedClient struct {
	stream     pb.BiRequestStream_RequestBiStreamServer
	hosts      map[string]host // one for each service
	subscribed map[string]bool
	hangUp     context.CancelFunc
}

func (s *scripted) serveGRPC(t *testing.T, options ...grpc.ServerOption) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	s.grpcPort = listener.Addr().(*net.TCPAddr).Port
	server := grpc.NewServer(append(options, grpc.WaitForHandlers(true))...)
	pb.RegisterRequestServer(server, s)
	pb.RegisterBiRequestStreamServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Stop()
		s.pushing.Wait()
	})
}

func clientAddress(ctx context.Context) string {
	client, _ := peer.FromContext(ctx)
	return client.Addr.String()
}

func (s *scripted) RequestBiStream(stream pb.BiRequestStream_RequestBiStreamServer) error {
	if _, err := stream.Recv(); err != nil {
		return err
	}
	time.Sleep(5 * time.Millisecond) // Requests overtake the setup.
	ctx, hangUp := context.WithCancel(stream.Context())
	defer hangUp()
	client := &scriptedClient{stream, map[string]host{}, map[string]bool{}, hangUp}
	s.locked(func() { s.clients[clientAddress(ctx)] = client })
	go func() {
		for err := error(nil); err == nil; { // Unread acknowledgements would stall the client.
			_, err = stream.Recv()
		}
	}()
	<-ctx.Done()
	s.locked(func() {
		delete(s.clients, clientAddress(ctx))
		for service := range client.hosts {
			s.changed(service)
		}
	})
	return nil
}

func (s *scripted) Request(ctx context.Context, payload *pb.Payload) (*pb.Payload, error) {
	var req wire
	if err := json.Unmarshal(payload.Body.Value, &req); err != nil {
		return nil, err
	}
	kind := strings.TrimSuffix(payload.Metadata.Type, "Request")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests[kind]++
	client, service := s.clients[clientAddress(ctx)], req.Namespace+"/"+req.Group+"/"+req.Service
	answer := wire{ResultCode: 200}
	if s.refuse != nil {
		answer.ErrorCode = s.refuse(kind, s.requests[kind])
	}
	switch {
	case answer.ErrorCode != 0:
	case kind == "ServerCheck":
		answer.ConnectionID = "1700000000000_" + strings.ReplaceAll(clientAddress(ctx), ":", "_")
	case client == nil:
		answer.ErrorCode = 301
	case kind == "HealthCheck":
	case !s.admits(payload.Metadata.Headers["accessToken"]):
		answer.ErrorCode, answer.ServiceInfo = 403, &wire{}
	case kind == "Instance":
		if delete(client.hosts, service); req.Type == "registerInstance" {
			client.hosts[service] = *req.Instance
		}
		s.changed(service)
	case kind == "ServiceList":
		names := s.names(service)
		answer.Count = len(names)
		answer.ServiceNames = names[min((req.PageNo-1)*req.PageSize, len(names)):min(req.PageNo*req.PageSize, len(names))]
	case kind == "SubscribeService":
		client.subscribed[service] = req.Subscribe
		fallthrough
	default:
		answer.ServiceInfo = s.list(service)
	}
	if answer.ErrorCode != 0 {
		answer.ResultCode = 500
	}
	return answer.payload(kind + "Response"), nil
}

func (s *scripted) names(prefix string) (names []string) {
	for _, client := range s.clients {
		for service := range client.hosts {
			if name, ok := strings.CutPrefix(service, prefix); ok {
				names = append(names, name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func editKey(service string, h host) string {
	return fmt.Sprint(service, h.IP, ":", h.Port, cmp.Or(h.Cluster, "DEFAULT"))
}

// all returns the records of a service, each under an operator's edit if there is one.
func (s *scripted) all(service string) (hosts []host) {
	for _, client := range s.clients {
		h, ok := client.hosts[service]
		if edit, edited := s.edits[editKey(service, h)]; edited {
			h.Weight, h.Enabled, h.Metadata = edit.Weight, edit.Enabled, maps.Clone(h.Metadata)
			maps.Copy(h.Metadata, edit.Metadata)
		}
		if ok {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

func (s *scripted) list(service string) *wire {
	hosts := slices.DeleteFunc(s.all(service), func(h host) bool { return !h.Enabled })
	if s.protected[service] && !slices.ContainsFunc(hosts, func(h host) bool { return h.Healthy }) {
		for i := range hosts {
			hosts[i].Healthy = true
		}
	}
	parts := strings.SplitN(service, "/", 3)
	return &wire{Group: parts[1], Name: parts[2], Hosts: hosts}
}

func (s *scripted) changed(service string) {
	s.pushing.Go(func() {
		time.Sleep(20 * time.Millisecond)
		s.locked(func() {
			push := wire{ServiceInfo: s.list(service)}.payload("NotifySubscriberRequest")
			for _, client := range s.clients {
				if client.subscribed[service] {
					_ = client.stream.Send(push)
				}
			}
		})
	})
}

func (s *scripted) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *scripted) count(kind string) (n int) {
	s.locked(func() { n = s.requests[kind] })
	return n
}
