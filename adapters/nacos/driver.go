package nacos

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/connection"
)

const (
	// propagation covers the server's delay of a push, up to a second, and [massLossDelay].
	propagation  = 2 * time.Second
	servicesPage = 1000
)

type driver struct {
	options options
	log     *slog.Logger
	dialer  *dialer
	server  string
	reader  *connection.Link[*session] // carries every list and watch

	mu     sync.Mutex
	lanes  []*lane
	claims map[claimKey]*claim
	parked map[claimKey]marks // of instances that have left r-nacos for now
}

var _ interface {
	registry.Driver
	registry.Watcher
	registry.Writer
	registry.Operator
	registry.Validator
	registry.Pinger
	registry.Labeler
	registry.Hider
	registry.Describer
} = (*driver)(nil)

func (d *driver) Traits() registry.Traits {
	return registry.Traits{Server: d.server, Propagation: propagation, Groups: true, HidesOutOfService: true}
}

// OwnMetadata returns what the backend's options add to the metadata of this
// process's instances, so that a balancer can prefer its own cluster.
func (d *driver) OwnMetadata() map[string]string {
	if cmp.Or(d.options.Cluster, defaultCluster) == defaultCluster {
		return nil
	}
	return map[string]string{ClusterKey: d.options.Cluster}
}

// locate returns the full name of a service, which may come from [registry.InGroup].
func (d *driver) locate(name string) service {
	group, bare := registry.SplitGroup(name)
	return service{d.options.Namespace, cmp.Or(group, d.options.Group), bare}
}

// Ping asks for one service's name, because a health check needs no credentials.
func (d *driver) Ping(ctx context.Context) error {
	_, err := d.read(ctx, "ServiceListRequest", request{service: d.locate(""), PageNo: 1, PageSize: 1})
	return err
}

func (d *driver) Services(ctx context.Context) ([]string, error) {
	var names []string
	for page := 1; ; page++ {
		answer, err := d.read(ctx, "ServiceListRequest", request{service: d.locate(""), PageNo: page, PageSize: servicesPage})
		if err != nil {
			return nil, err
		}
		names = append(names, answer.ServiceNames...)
		if len(answer.ServiceNames) == 0 || len(names) >= answer.Count {
			return names, nil
		}
	}
}

func (d *driver) List(ctx context.Context, name string) ([]registration.Instance, error) {
	answer, err := d.read(ctx, "ServiceQueryRequest", request{service: d.locate(name)})
	if err != nil {
		return nil, err
	}
	hosts, err := answer.hosts()
	return (&roster{service: name}).update(hosts), err
}

func (d *driver) read(ctx context.Context, kind string, body request) (message, error) {
	s, err := d.reader.Get(ctx)
	if err != nil {
		return message{}, err
	}
	return s.call(ctx, kind, body)
}

func (d *driver) Close() error {
	d.reader.Close()
	for _, lane := range d.lanes {
		lane.Close()
	}
	d.dialer.account.running.Wait()
	return nil
}
