package redis

import (
	"context"
	"errors"
	"strconv"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/connection"
	"github.com/rollcall/rollcall/registry/record"
)

var errRecordLost = errors.New("the record has expired, was deleted, or was overwritten by another process with this instance ID")

type driver struct {
	link   *connection.Link[*conn]
	server string
	ttl    time.Duration
	owner  string // tells this process's records from a successor's
}

func (d *driver) Traits() registry.Traits {
	return registry.Traits{Server: d.server, Propagation: time.Second}
}

func (d *driver) Close() error { return d.link.Close() }

func (d *driver) Ping(ctx context.Context) error {
	return d.link.Do(ctx, func(ctx context.Context, c *conn) error { return c.run(ctx, probeScript, "").Err() })
}

func (d *driver) Services(ctx context.Context) (names []string, err error) {
	err = d.link.Do(ctx, func(ctx context.Context, c *conn) (err error) {
		names, err = c.run(ctx, servicesScript).StringSlice()
		return err
	})
	return names, err
}

func (d *driver) List(ctx context.Context, service string) (instances []registration.Instance, err error) {
	err = d.link.Do(ctx, func(ctx context.Context, c *conn) error {
		v, err := c.load(ctx, service)
		if err == nil {
			instances = v.table.Instances()
		}
		return err
	})
	return instances, err
}

func (d *driver) Watch(ctx context.Context, service string, sink registry.Sink) error {
	return d.link.Use(ctx, func(ctx context.Context, c *conn) error { return c.watch(ctx, service, sink) })
}

func (d *driver) Put(ctx context.Context, instance registration.Instance) error {
	args, err := d.arguments(instance)
	if err != nil {
		return err
	}
	return d.link.Do(ctx, func(ctx context.Context, c *conn) error { return c.run(ctx, putScript, args...).Err() })
}

func (d *driver) Hold(ctx context.Context, instance registration.Instance) error {
	args, err := d.arguments(instance)
	if err != nil {
		return err
	}
	return d.link.Use(ctx, func(ctx context.Context, c *conn) error {
		return registry.Every(ctx, min(time.Second, d.ttl/4), func(ctx context.Context) error {
			held, err := c.run(ctx, renewScript, args...).Bool()
			if err == nil && !held {
				return errRecordLost
			}
			return err
		})
	})
}

// arguments are those of the scripts put and renew.
func (d *driver) arguments(instance registration.Instance) ([]string, error) {
	stored, err := record.Encode(instance)
	return []string{instance.Service, instance.ID, string(stored), strconv.FormatInt(d.ttl.Milliseconds(), 10), d.owner}, err
}

func (d *driver) Remove(ctx context.Context, instance registration.Instance) error {
	return d.link.Do(ctx, func(ctx context.Context, c *conn) error {
		return c.run(ctx, removeScript, instance.Service, instance.ID, d.owner).Err()
	})
}

func (d *driver) SetOutOfService(ctx context.Context, instance registration.Instance, out bool) error {
	return d.link.Do(ctx, func(ctx context.Context, c *conn) error {
		for {
			var before string
			err := c.command(func() (err error) {
				before, err = c.client.HGet(ctx, c.keys.overrides(instance.Service), instance.ID).Result()
				return err
			})
			if err != nil && !errors.Is(err, goredis.Nil) {
				return err
			}
			after, err := record.SetOutOfService([]byte(before), out)
			if err != nil {
				return err
			}
			done, err := c.run(ctx, overrideScript, instance.Service, instance.ID, before, string(after)).Bool()
			if err != nil || done {
				return err
			}
		}
	})
}
