// Package dns discovers instances from A, AAAA and SRV records, such as those of
// a Kubernetes headless service. It is read-only, and polled.
//
//	dns://?suffix=shop.svc.cluster.local&port=8080
//	dns://10.0.0.53?name=_http._tcp.{service}.example.com
//
// A name that does not exist has no instances. A look-up that fails, even in part,
// leaves callers with the last list.
package dns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// Backend opens dns://, with the machine's DNS servers, and dns://server:port.
var Backend = registry.NewBackend("dns", options{Interval: 5 * time.Second}, open)

const (
	// parallelLookups bounds the sockets that one service's SRV targets take.
	parallelLookups = 16
	// tinyWeight is for an SRV weight of 0 beside others: RFC 2782 gives it a very small chance.
	tinyWeight = 0.01
)

type driver struct {
	options
	resolvers []resolver
	preferred atomic.Int32 // the one to ask first
}

func open(_ context.Context, o options, _ *slog.Logger) (registry.Driver, error) {
	servers, err := o.addresses()
	d := &driver{options: o}
	for _, server := range servers {
		d.resolvers = append(d.resolvers, newResolver(server, o.Family))
	}
	return d, err
}

func (d *driver) Traits() registry.Traits { return registry.Traits{PollInterval: d.Interval} }

func (d *driver) Close() error { return nil }

func (d *driver) Services(context.Context) ([]string, error) {
	return nil, fmt.Errorf("DNS cannot list its names (%w)", errors.ErrUnsupported)
}

func (d *driver) List(ctx context.Context, service string) (instances []registration.Instance, err error) {
	name, err := d.nameOf(service)
	if err != nil {
		return nil, err
	}
	list := d.listAddresses
	if d.isSRV() {
		list = d.listSRV
	}
	first := int(d.preferred.Load())
	for i := range d.resolvers {
		at := (first + i) % len(d.resolvers)
		if instances, err = list(ctx, d.resolvers[at], service, name); err == nil || errors.Is(ctx.Err(), context.Canceled) {
			break
		}
		if d.preferred.Store(int32((at + 1) % len(d.resolvers))); ctx.Err() != nil {
			break
		}
	}
	return instances, err
}

func (d *driver) instance(service, host string, port int) registration.Instance {
	instance := registration.Instance{Service: service, Host: host, Port: port, Secure: d.Secure, Ports: d.Ports}
	instance.ID = instance.DefaultID()
	return instance
}

func (d *driver) listAddresses(ctx context.Context, r resolver, service, name string) ([]registration.Instance, error) {
	hosts, err := r.addresses(ctx, name)
	instances := make([]registration.Instance, len(hosts))
	for i, host := range hosts {
		instances[i] = d.instance(service, host, d.port())
	}
	return instances, err
}

// target is an SRV record, with the hosts that it stands for.
type target struct {
	*net.SRV
	hosts []string
}

func (d *driver) targets(ctx context.Context, r resolver, name string) ([]target, error) {
	records, err := r.srv(ctx, name)
	if err != nil {
		return nil, err
	}
	// The resolver shuffles them, and a list must change only when the records do.
	slices.SortFunc(records, func(a, b *net.SRV) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(b.Weight, a.Weight), strings.Compare(a.Target, b.Target))
	})
	targets := make([]target, len(records))
	lookups, ctx := errgroup.WithContext(ctx)
	lookups.SetLimit(parallelLookups)
	for i, record := range records {
		targets[i].SRV = record
		switch {
		case record.Target == "." || record.Port == 0: // The service is not offered.
		case d.KeepNames:
			targets[i].hosts = []string{strings.TrimSuffix(record.Target, ".")}
		default:
			lookups.Go(func() (err error) {
				targets[i].hosts, err = r.addresses(ctx, record.Target)
				return err
			})
		}
	}
	if err := lookups.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(targets, func(t target) bool { return len(t.hosts) == 0 }), nil
}

func (d *driver) listSRV(ctx context.Context, r resolver, service, name string) ([]registration.Instance, error) {
	targets, err := d.targets(ctx, r, name)
	var instances []registration.Instance
	weighted := map[uint16]bool{} // by priority; the heaviest target comes first
	for _, t := range targets {
		weight := float64(t.Weight)
		if weight > 0 {
			weighted[t.Priority] = true
		} else if weight = 1; weighted[t.Priority] {
			weight = tinyWeight
		}
		for _, host := range t.hosts {
			instance := d.instance(service, host, int(t.Port))
			instance.Weight = registration.WeightOf(weight / float64(len(t.hosts)))
			instance.Metadata = map[string]string{"priority": strconv.Itoa(int(t.Priority)), "target": strings.TrimSuffix(t.Target, ".")}
			if t.Priority > targets[0].Priority && !d.AllPriorities {
				instance.Status = registration.StatusOutOfService
			}
			instances = append(instances, instance)
		}
	}
	return instances, err
}
