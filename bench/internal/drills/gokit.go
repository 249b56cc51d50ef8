package drills

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"os/signal"
	"syscall"
	"testing"

	"github.com/go-kit/kit/endpoint"
	"github.com/go-kit/kit/sd"
	"github.com/go-kit/kit/sd/etcdv3"
	"github.com/go-kit/kit/sd/lb"
	kitlog "github.com/go-kit/log"

	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/internal/drill"
	"github.com/rollcall/rollcall/internal/drill/wire"
	"github.com/rollcall/rollcall/internal/testserver"
)

const (
	kitRole   = "go-kit-server"
	kitPrefix = "/services/" + drill.Service + "/"
)

type kitSubject struct {
	tries int
	tuned bool
}

func (kitSubject) Server(drill.ServerSpec) testserver.Command { return server(kitRole) }

func (kitSubject) Listed(ctx context.Context, url string) (int, error) {
	return countKeys(ctx, url, kitPrefix)
}

func kitEtcd(url string) (etcdv3.Client, error) {
	return etcdv3.NewClient(context.Background(), []string{etcdAddr(url)}, etcdv3.ClientOptions{})
}

func (s kitSubject) Dial(t testing.TB, spec drill.CallerSpec) drill.Caller {
	etcd, err := kitEtcd(spec.Registries[0])
	measure.Must(t, err)
	instancer, err := etcdv3.NewInstancer(etcd, kitPrefix, kitlog.NewNopLogger())
	measure.Must(t, err)
	client := &http.Client{Transport: transport(s.tuned)}
	endpointer := sd.NewEndpointer(instancer, func(addr string) (endpoint.Endpoint, io.Closer, error) {
		return func(ctx context.Context, call any) (any, error) {
			return nil, wire.CallHTTP(ctx, client.Do, addr, call.(drill.Call))
		}, nil, nil
	}, kitlog.NewNopLogger())
	measure.Await(t, "go-kit has its list", deadline/100, func() bool { // It has no way to wait.
		endpoints, _ := endpointer.Endpoints()
		return len(endpoints) > 0
	})
	balanced := lb.Retry(s.tries, deadline, lb.NewRoundRobin(endpointer))
	return caller(func(ctx context.Context, call drill.Call) error {
		_, err := balanced(ctx, call)
		return err
	})
}

// serveKit leaves the registry first and then stops gracefully. go-kit leaves both to its user.
func serveKit(app *drill.App) error {
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	etcd, err := kitEtcd(app.Spec.Registries[0])
	if err != nil {
		return err
	}
	addr := app.Spec.Listen[drill.HTTP]
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: wire.Handler(app)}
	go func() { log.Print(server.Serve(listener)) }()
	registrar := etcdv3.NewRegistrar(etcd, etcdv3.Service{Key: kitPrefix + addr, Value: addr}, kitlog.NewLogfmtLogger(log.Writer()))
	registrar.Register()
	ready(app)
	<-stopping.Done()
	registrar.Deregister()
	return server.Shutdown(context.Background())
}
