package etcd

import (
	"context"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/connection"
	"github.com/rollcall/rollcall/registry/record"
)

type driver struct {
	link   *connection.Link[*conn]
	keys   layout
	server string
	ttl    time.Duration

	mu     sync.Mutex
	claims map[string]*claim // by the record's key
}

func (d *driver) Traits() registry.Traits {
	return registry.Traits{Server: d.server, Propagation: time.Second}
}

func (d *driver) Close() error { return d.link.Close() }

func (d *driver) Ping(ctx context.Context) error {
	return d.link.Do(ctx, func(ctx context.Context, c *conn) error {
		_, err := c.kv.Get(ctx, d.keys.root, clientv3.WithCountOnly())
		return err
	})
}

func (d *driver) Services(ctx context.Context) (names []string, err error) {
	reads := []clientv3.Op{clientv3.OpGet(d.keys.root, clientv3.WithPrefix(), clientv3.WithKeysOnly())}
	roots := []string{d.keys.root}
	for _, f := range d.keys.read {
		if f.root != "" { // Without a prefix, its keys are among everything else in the cluster.
			reads, roots = append(reads, clientv3.OpGet(f.root, clientv3.WithPrefix(), clientv3.WithKeysOnly())), append(roots, f.root)
		}
	}
	err = d.link.Do(ctx, func(ctx context.Context, c *conn) error {
		response, err := c.kv.Txn(ctx).Then(reads...).Commit()
		if err != nil {
			return err
		}
		for i, read := range response.Responses {
			for _, kv := range read.GetResponseRange().Kvs {
				name, rest, ok := strings.Cut(string(kv.Key[len(roots[i]):]), "/")
				if ok && (i > 0 || strings.HasPrefix(rest, instancesFolder)) && registration.ValidateService(name) == nil {
					names = append(names, name)
				}
			}
		}
		return nil
	})
	return names, err
}

func (d *driver) List(ctx context.Context, service string) (instances []registration.Instance, err error) {
	err = d.link.Do(ctx, func(ctx context.Context, c *conn) error {
		v := newView(d.keys, service)
		_, err := v.load(ctx, c)
		instances = v.instances()
		return err
	})
	return instances, err
}

func (d *driver) Watch(ctx context.Context, service string, sink registry.Sink) error {
	return d.link.Use(ctx, func(ctx context.Context, c *conn) error {
		v := newView(d.keys, service)
		revision, err := v.load(ctx, c)
		if err != nil {
			return err
		}
		sink.Replace(v.instances())
		return c.follow(ctx, v.spans(), revision, func(events []*mvccpb.Event) error {
			if c.session.Recovering() && v.expires(events) {
				return connection.ErrExpiredInRecovery
			}
			return v.apply(events, sink)
		})
	})
}

func (d *driver) SetOutOfService(ctx context.Context, instance registration.Instance, out bool) error {
	key := d.keys.overrideKey(instance)
	return d.link.Do(ctx, func(ctx context.Context, c *conn) error {
		_, err := c.writeGiven(ctx, key, func(stored []byte) ([]clientv3.Op, error) {
			override, err := record.SetOutOfService(stored, out)
			if override == nil {
				return []clientv3.Op{clientv3.OpDelete(key)}, err
			}
			return []clientv3.Op{clientv3.OpPut(key, string(override))}, err
		})
		return err
	})
}

// writeGiven carries out the writes that plan makes of a key's value, provided that the
// value still stands, and returns their revision. The first plan assumes that there is none.
func (c *conn) writeGiven(ctx context.Context, key string, plan func(stored []byte) ([]clientv3.Op, error)) (int64, error) {
	for stored := new(mvccpb.KeyValue); ; {
		writes, err := plan(stored.Value)
		if err != nil {
			return 0, err
		}
		unchanged := clientv3.Compare(clientv3.ModRevision(key), "=", stored.ModRevision)
		response, err := c.kv.Txn(ctx).If(unchanged).Then(writes...).Else(clientv3.OpGet(key)).Commit()
		if err != nil {
			return 0, err
		}
		if response.Succeeded {
			return response.Header.Revision, nil
		}
		stored = new(mvccpb.KeyValue)
		if found := response.Responses[0].GetResponseRange().Kvs; len(found) > 0 {
			stored = found[0]
		}
	}
}
