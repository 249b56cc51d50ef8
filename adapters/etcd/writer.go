package etcd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/record"
)

var (
	errLeaseLost   = errors.New("the lease has expired or was revoked")
	errReconnected = errors.New("the connection broke after the record was written")
	errOverridden  = errors.New("an operator has changed the instance")
)

// claim is what one instance has in etcd. Calls for an instance never overlap, so it needs no lock.
type claim struct {
	lease    int64    // kept across breaks, so that a record that survived is never deleted
	copies   []string // keys in other formats that may exist
	conn     *conn    // of the last write
	revision int64    // of the last write
}

func (d *driver) claimOf(instance registration.Instance) *claim {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := d.keys.recordKey(instance)
	if d.claims[key] == nil {
		d.claims[key] = &claim{}
	}
	return d.claims[key]
}

func (d *driver) Put(ctx context.Context, instance registration.Instance) error {
	held := d.claimOf(instance)
	return d.link.Do(ctx, func(ctx context.Context, c *conn) error {
		if held.lease != 0 {
			if alive, err := c.renew(ctx, held.lease); err != nil {
				return err
			} else if alive {
				return d.write(ctx, c, held, instance)
			}
		}
		granted, err := c.leases.LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: int64(math.Ceil(d.ttl.Seconds()))})
		if err != nil {
			return err
		}
		held.lease = granted.ID
		return d.write(ctx, c, held, instance)
	})
}

// write stores the record and its copies in one step. Other libraries know nothing
// of an operator's override, so the copies have it applied.
func (d *driver) write(ctx context.Context, c *conn, held *claim, instance registration.Instance) error {
	value, err := record.Encode(instance)
	if err != nil {
		return err
	}
	leased := clientv3.WithLease(clientv3.LeaseID(held.lease))
	var copies map[string]string
	revision, err := c.writeGiven(ctx, d.keys.overrideKey(instance), func(stored []byte) (writes []clientv3.Op, err error) {
		override, _ := record.DecodeOverride(stored) // What cannot be read has no effect.
		if copies, err = d.keys.copies(override.Apply(instance)); err != nil {
			return nil, err
		}
		writes = append(writes,
			clientv3.OpPut(d.keys.recordKey(instance), string(value), leased),
			clientv3.OpPut(d.keys.anchorKey(instance), ""))
		for _, f := range d.keys.written { // A predecessor with this ID and address may have left them.
			if key := f.copyKey(instance); !slices.Contains(held.copies, key) {
				held.copies = append(held.copies, key)
			}
		}
		for _, key := range held.copies {
			if value, wanted := copies[key]; wanted {
				writes = append(writes, clientv3.OpPut(key, value, leased))
			} else {
				writes = append(writes, clientv3.OpDelete(key))
			}
		}
		return writes, nil
	})
	if err == nil {
		held.conn, held.revision, held.copies = c, revision, slices.Collect(maps.Keys(copies))
	}
	return err
}

func (d *driver) Hold(ctx context.Context, instance registration.Instance) error {
	held := d.claimOf(instance)
	return d.link.Use(ctx, func(ctx context.Context, c *conn) error {
		if c != held.conn {
			return errReconnected
		}
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return d.guard(ctx, c, held, instance) })
		group.Go(func() error {
			return registry.Every(ctx, d.ttl/4, func(ctx context.Context) error {
				alive, err := c.renew(ctx, held.lease)
				if err == nil && !alive {
					return errLeaseLost
				}
				return err
			})
		})
		return group.Wait()
	})
}

// guard watches the instance's keys until someone else changes one, and keeps its
// copies in step with an operator's override.
func (d *driver) guard(ctx context.Context, c *conn, held *claim, instance registration.Instance) error {
	overrideKey := d.keys.overrideKey(instance)
	for {
		spans := []span{{key: d.keys.recordKey(instance)}}
		for _, key := range held.copies {
			spans = append(spans, span{key: key})
		}
		if len(d.keys.written) > 0 {
			spans = append(spans, span{key: overrideKey})
		}
		err := c.follow(ctx, spans, held.revision, func(events []*mvccpb.Event) error {
			switch key := string(events[0].Kv.Key); {
			case key == overrideKey:
				return errOverridden
			case events[0].Type == mvccpb.DELETE:
				return fmt.Errorf("the key %q has expired or was deleted", key)
			default:
				return fmt.Errorf("the key %q was overwritten: does another process have this instance ID?", key)
			}
		})
		if errors.Is(err, errOverridden) {
			err = d.write(ctx, c, held, instance)
		}
		if err != nil {
			return err
		}
	}
}

// Remove spares a record that a successor has taken over. The copies go with the lease.
func (d *driver) Remove(ctx context.Context, instance registration.Instance) error {
	key, lease := d.keys.recordKey(instance), d.claimOf(instance).lease
	d.mu.Lock()
	delete(d.claims, key)
	d.mu.Unlock()
	if lease == 0 {
		return nil
	}
	return d.link.Do(ctx, func(ctx context.Context, c *conn) error {
		_, err := c.kv.Txn(ctx).If(clientv3.Compare(clientv3.LeaseValue(key), "=", lease)).
			Then(clientv3.OpDelete(key), clientv3.OpPut(d.keys.anchorKey(instance), "")).Commit()
		if err == nil {
			_, err = c.leases.LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: lease})
		}
		if isAny(err, rpctypes.ErrLeaseNotFound) {
			return nil
		}
		return err
	})
}
