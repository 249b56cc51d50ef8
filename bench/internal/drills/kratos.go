package drills

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/go-kratos/kratos/v2"
	"github.com/go-kratos/kratos/v2/registry"
	"github.com/go-kratos/kratos/v2/selector"
	"github.com/go-kratos/kratos/v2/selector/p2c"
	kratoshttp "github.com/go-kratos/kratos/v2/transport/http"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/internal/drill"
	"github.com/rollcall/rollcall/internal/drill/wire"
	"github.com/rollcall/rollcall/internal/testserver"
)

const (
	kratosRole   = "kratos-server"
	kratosPrefix = "/microservices/" + drill.Service + "/"
	kratosTTL    = 15
)

type kratosSubject struct{ tuned bool }

func (kratosSubject) Server(drill.ServerSpec) testserver.Command { return server(kratosRole) }

func (kratosSubject) Listed(ctx context.Context, url string) (int, error) {
	return countKeys(ctx, url, kratosPrefix)
}

func (s kratosSubject) Dial(t testing.TB, spec drill.CallerSpec) drill.Caller {
	if s.tuned {
		selector.SetGlobalSelector(p2c.NewBuilder())
	}
	etcd, err := dialEtcd(spec.Registries[0])
	measure.Must(t, err)
	client, err := kratoshttp.NewClient(context.Background(), kratoshttp.WithEndpoint("discovery:///"+drill.Service),
		kratoshttp.WithDiscovery(&kratosEtcd{client: etcd}), kratoshttp.WithBlock(), kratoshttp.WithTransport(transport(s.tuned)))
	measure.Must(t, err)
	return caller(func(ctx context.Context, call drill.Call) error {
		return wire.CallHTTP(ctx, func(req *http.Request) (*http.Response, error) { return client.Do(req) }, drill.Service, call)
	})
}

func serveKratos(app *drill.App) error {
	etcd, err := dialEtcd(app.Spec.Registries[0])
	if err != nil {
		return err
	}
	server := kratoshttp.NewServer(kratoshttp.Address(app.Spec.Listen[drill.HTTP]))
	server.HandlePrefix("/", wire.Handler(app))
	return kratos.New(kratos.Name(drill.Service), kratos.Server(server), kratos.Registrar(&kratosEtcd{client: etcd}),
		kratos.AfterStart(func(context.Context) error {
			ready(app)
			return nil
		})).Run()
}

// kratosEtcd stands in for Kratos's etcd module, which could not be installed. As that does, it holds
// a lease of 15 s, registers again when the lease is lost, and lists anew at each event of a watch.
type kratosEtcd struct {
	registry.Discovery
	client    *clientv3.Client
	stopLease context.CancelFunc
}

func (e *kratosEtcd) Register(_ context.Context, instance *registry.ServiceInstance) error {
	value, err := json.Marshal(instance)
	if err != nil {
		return err
	}
	var life context.Context
	life, e.stopLease = context.WithCancel(context.Background())
	put := func() (<-chan *clientv3.LeaseKeepAliveResponse, error) {
		lease, err := e.client.Grant(life, kratosTTL)
		if err != nil {
			return nil, err
		}
		if _, err := e.client.Put(life, kratosPrefix+instance.ID, string(value), clientv3.WithLease(lease.ID)); err != nil {
			return nil, err
		}
		return e.client.KeepAlive(life, lease.ID)
	}
	renewals, err := put()
	if err != nil {
		return err
	}
	go func() {
		for life.Err() == nil {
			if _, alive := <-renewals; alive {
				continue
			}
			if renewed, err := put(); err == nil {
				renewals = renewed
			} else {
				time.Sleep(time.Second)
			}
		}
	}()
	return nil
}

func (e *kratosEtcd) Deregister(ctx context.Context, instance *registry.ServiceInstance) error {
	e.stopLease()
	_, err := e.client.Delete(ctx, kratosPrefix+instance.ID)
	return err
}

func (e *kratosEtcd) Watch(ctx context.Context, _ string) (registry.Watcher, error) {
	return &kratosWatcher{ctx: ctx, client: e.client}, nil
}

type kratosWatcher struct {
	ctx    context.Context
	client *clientv3.Client
	events clientv3.WatchChan
}

func (w *kratosWatcher) Next() ([]*registry.ServiceInstance, error) {
	if w.events != nil {
		if event, open := <-w.events; !open || event.Err() != nil {
			time.Sleep(time.Second)
			w.events = nil
		}
	}
	if w.events == nil {
		w.events = w.client.Watch(w.ctx, kratosPrefix, clientv3.WithPrefix())
	}
	keys, err := w.client.Get(w.ctx, kratosPrefix, clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	instances := make([]*registry.ServiceInstance, len(keys.Kvs))
	for i, kv := range keys.Kvs {
		if err := json.Unmarshal(kv.Value, &instances[i]); err != nil {
			return nil, err
		}
	}
	return instances, nil
}

func (*kratosWatcher) Stop() error { return nil }
