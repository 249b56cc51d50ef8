package cost

import (
	"context"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/go-kit/kit/endpoint"
	kithttp "github.com/go-kit/kit/transport/http"
	kratos "github.com/go-kratos/kratos/v2/registry"
	kratoshttp "github.com/go-kratos/kratos/v2/transport/http"

	"github.com/rollcall/rollcall/bench/internal/fleet"
	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/registration"
)

// Each client is a function that makes a new GET and reads its answer.

const itemPath = "/items/42"

func getter(t testing.TB, do fleet.Do) func() {
	return func() { measure.Must(t, do.Get(context.Background(), "http://"+fleet.Service+itemPath)) }
}

// plainClient has no discovery, and takes turns among fixed addresses.
func plainClient(t testing.TB, instances []registration.Instance, transport http.RoundTripper) func() {
	var urls []string
	for _, addr := range addresses(instances) {
		urls = append(urls, "http://"+addr+itemPath)
	}
	var turn atomic.Uint64
	do := fleet.Do((&http.Client{Transport: transport}).Do)
	return func() { measure.Must(t, do.Get(context.Background(), urls[turn.Add(1)%uint64(len(urls))])) }
}

// fixedDiscovery gives Kratos one list.
type fixedDiscovery struct {
	kratos.Discovery
	lists chan []*kratos.ServiceInstance
}

func (d fixedDiscovery) Watch(context.Context, string) (kratos.Watcher, error) { return d, nil }

func (d fixedDiscovery) Next() ([]*kratos.ServiceInstance, error) {
	if list, open := <-d.lists; open {
		return list, nil
	}
	return nil, context.Canceled
}

func (d fixedDiscovery) Stop() error {
	close(d.lists)
	return nil
}

func kratosClient(t testing.TB, instances []registration.Instance, options ...kratoshttp.ClientOption) func() {
	discovery := fixedDiscovery{lists: make(chan []*kratos.ServiceInstance, 1)}
	discovery.lists <- kratosInstances(instances)
	client, err := kratoshttp.NewClient(t.Context(), append(options,
		kratoshttp.WithEndpoint("discovery:///"+fleet.Service), kratoshttp.WithDiscovery(discovery), kratoshttp.WithBlock())...)
	measure.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return getter(t, func(req *http.Request) (*http.Response, error) { return client.Do(req) })
}

func kitClient(t testing.TB, instances []registration.Instance, transport http.RoundTripper) func() {
	client := kithttp.SetClient(&http.Client{Transport: transport})
	feed := newKitFeed(t, instances, func(addr string) endpoint.Endpoint {
		return kithttp.NewClient(http.MethodGet, &url.URL{Scheme: "http", Host: addr, Path: itemPath},
			func(context.Context, *http.Request, any) error { return nil },
			func(_ context.Context, res *http.Response) (any, error) { return nil, fleet.Read(res) },
			client).Endpoint()
	})
	return func() {
		_, err := feed.pick(t)(context.Background(), nil)
		measure.Must(t, err)
	}
}

// tuned returns a transport that keeps as many connections as Rollcall's does.
func tuned(t testing.TB) *http.Transport {
	transport := &http.Transport{MaxIdleConnsPerHost: 1024}
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}
