package cost

import (
	"context"
	"io"
	"reflect"
	"testing"

	"github.com/go-kit/kit/endpoint"
	"github.com/go-kit/kit/sd"
	"github.com/go-kit/kit/sd/lb"
	kitlog "github.com/go-kit/log"
	kratos "github.com/go-kratos/kratos/v2/registry"
	"github.com/go-kratos/kratos/v2/selector"
	_ "github.com/zeromicro/go-zero/zrpc" // registers p2c_ewma
	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/base"
	"google.golang.org/grpc/resolver"

	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/registration"
)

// This file sets the peers' balancers up with a whole list. Their clients would keep
// only 25 or 32 instances of it.

func kratosInstances(instances []registration.Instance) []*kratos.ServiceInstance {
	converted := make([]*kratos.ServiceInstance, len(instances))
	for n, i := range instances {
		converted[n] = &kratos.ServiceInstance{
			ID: i.ID, Name: i.Service, Version: i.Metadata["version"], Metadata: i.Metadata, Endpoints: []string{i.URI().String()},
		}
	}
	return converted
}

// applyKratos does what Kratos's resolver does with a list, but for parsing its URLs.
func applyKratos(s selector.Selector, instances []*kratos.ServiceInstance) selector.Selector {
	nodes := make([]selector.Node, len(instances))
	for n, i := range instances {
		nodes[n] = selector.NewNode("http", i.Endpoints[0][len("http://"):], i)
	}
	s.Apply(nodes)
	return s
}

func pickKratos(ctx context.Context, t testing.TB, s selector.Selector, options ...selector.SelectOption) {
	_, done, err := s.Select(ctx, options...)
	measure.Must(t, err)
	done(ctx, selector.DoneInfo{})
}

// goZeroBuilder returns the builder of go-zero's pickers. Its package is internal, and by way
// of gRPC's balancer each of 10,000 connections would rebuild the picker as it became ready.
func goZeroBuilder() base.PickerBuilder {
	field := reflect.ValueOf(balancer.Get("p2c_ewma")).Elem().FieldByName("pickerBuilder")
	return *(*base.PickerBuilder)(field.Addr().UnsafePointer())
}

type subConn struct{ balancer.SubConn }

func goZeroConns(instances []registration.Instance) base.PickerBuildInfo {
	ready := make(map[balancer.SubConn]base.SubConnInfo, len(instances))
	for _, i := range instances {
		ready[new(subConn)] = base.SubConnInfo{Address: resolver.Address{Addr: i.Addr()}}
	}
	return base.PickerBuildInfo{ReadySCs: ready}
}

func pickGoZero(t testing.TB, picker balancer.Picker) {
	picked, err := picker.Pick(balancer.PickInfo{})
	measure.Must(t, err)
	picked.Done(balancer.DoneInfo{})
}

// kitFeed is go-kit's round robin over an [sd.Instancer] that the benchmark feeds.
type kitFeed struct {
	lb.Balancer
	endpointer *sd.DefaultEndpointer
	events     chan<- sd.Event
}

func (f *kitFeed) Register(events chan<- sd.Event) { f.events = events }
func (f *kitFeed) Deregister(chan<- sd.Event)      {}
func (f *kitFeed) Stop()                           {}

func newKitFeed(t testing.TB, instances []registration.Instance, endpointAt func(addr string) endpoint.Endpoint) *kitFeed {
	f := &kitFeed{}
	f.endpointer = sd.NewEndpointer(f, func(addr string) (endpoint.Endpoint, io.Closer, error) { return endpointAt(addr), nil, nil }, kitlog.NewNopLogger())
	t.Cleanup(f.endpointer.Close)
	f.Balancer = lb.NewRoundRobin(f.endpointer)
	f.apply(addresses(instances))
	return f
}

// apply returns when the list, which must be of another length than the last, is in use.
func (f *kitFeed) apply(addrs []string) {
	f.events <- sd.Event{Instances: addrs}
	spinUntil(func() bool {
		endpoints, _ := f.endpointer.Endpoints()
		return len(endpoints) == len(addrs)
	})
}

func (f *kitFeed) pick(t testing.TB) endpoint.Endpoint {
	picked, err := f.Endpoint()
	measure.Must(t, err)
	return picked
}

func nopEndpoint(string) endpoint.Endpoint { return endpoint.Nop }

func addresses(instances []registration.Instance) []string {
	addrs := make([]string, len(instances))
	for n, i := range instances {
		addrs[n] = i.Addr()
	}
	return addrs
}
