package etcd

import (
	"context"
	"errors"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/rollcall/rollcall/internal/drivertest"
	"github.com/rollcall/rollcall/internal/testserver"
)

// A compaction can overtake a watch on a link that never broke.
func TestCompactionEndsAWatch(t *testing.T) {
	d, _ := drivertest.Open(t, Backend, testserver.Etcd(t, testserver.Options{}).URL()).Driver().(*driver)
	err := d.link.Use(drivertest.Context(t), func(ctx context.Context, c *conn) error {
		for range 3 {
			written, err := c.kv.Put(ctx, "key", "value")
			drivertest.Must(t, err)
			_, err = c.kv.Compact(ctx, written.Header.Revision)
			drivertest.Must(t, err)
		}
		return c.follow(ctx, []span{{key: "key"}}, 1, func([]*mvccpb.Event) error { return nil })
	})
	if !errors.Is(err, rpctypes.ErrCompacted) {
		t.Errorf("got %v, want the compaction", err)
	}
}
