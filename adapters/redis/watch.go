package redis

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/connection"
	"github.com/rollcall/rollcall/registry/record"
)

// clockLeap is how far the server's clock may gain on ours between two readings.
// A larger step ends the leases of living owners.
const clockLeap = 2 * time.Second

var (
	errWiped     = errors.New("the server has lost its data")
	errClockLeap = errors.New("the server's clock has jumped ahead")
)

// view is one service as the server had it at one version.
type view struct {
	service string
	table   *record.Table
	epoch   string // new after each wipe, and empty until something is written
	version int64

	serverTime, ownTime time.Time // of the last reading
}

func (c *conn) load(ctx context.Context, service string) (*view, error) {
	reply, err := c.run(ctx, listScript, service).StringSlice()
	if err != nil {
		return nil, err
	}
	if len(reply) == 0 || len(reply)%3 != 0 {
		return nil, errShortReply
	}
	v := &view{
		service: service, table: record.NewTable(), epoch: reply[0], version: number(reply[2]),
		serverTime: time.UnixMilli(number(reply[1])), ownTime: time.Now(),
	}
	lapsed := false
	for row := range slices.Chunk(reply[3:], 3) {
		v.set(row[0], row[1], row[2])
		lapsed = lapsed || row[1] == ""
	}
	if lapsed {
		return v, c.checkWritable(ctx)
	}
	return v, nil
}

func (v *view) set(id, stored, override string) {
	v.table.Record(v.service, id, []byte(stored))
	v.table.Override(id, []byte(override))
}

// leaps reports whether the server's clock, read just now, has jumped since the last reading.
// It allows for clocks that drift apart by a thousandth.
func (v *view) leaps(serverTime time.Time) bool {
	elapsed := time.Since(v.ownTime)
	return serverTime.Sub(v.serverTime) > elapsed+elapsed/1000+clockLeap
}

func (v *view) lacksAnyOf(last *view) bool {
	return slices.ContainsFunc(last.table.Instances(), func(i registration.Instance) bool { return !v.table.Has(i.ID) })
}

// take applies an item, and reports whether that was enough to stay in step with the server.
func (v *view) take(item news, recovering bool) bool {
	c := item.change
	switch {
	case item.reload:
		return false
	case c == nil:
		return item.reached <= v.version
	case c.Epoch == v.epoch && c.Version <= v.version:
		return true
	case c.Epoch != v.epoch || c.Version != v.version+1 || v.leaps(time.UnixMilli(c.Now)):
		return false
	case c.Expired && recovering && v.table.Has(c.ID):
		return false
	}
	v.set(c.ID, c.Record, c.Override)
	v.version, v.serverTime, v.ownTime = c.Version, time.UnixMilli(c.Now), time.Now()
	return true
}

func (c *conn) watch(ctx context.Context, service string, sink registry.Sink) error {
	inbox := connection.NewInbox[news]()
	confirmed, err := c.feed.join(service, inbox)
	defer c.feed.leave(service, inbox)
	if err != nil {
		return err
	}
	select {
	case <-confirmed:
	case <-ctx.Done():
		return ctx.Err()
	}
	for last := (*view)(nil); ; {
		v, err := c.load(ctx, service)
		switch {
		case err != nil:
			return err
		case last != nil && last.epoch != "" && (v.epoch != last.epoch || v.version < last.version):
			return errWiped
		case last != nil && last.leaps(v.serverTime):
			return errClockLeap
		case last != nil && c.session.Recovering() && v.lacksAnyOf(last):
			return connection.ErrExpiredInRecovery
		}
		sink.Replace(v.table.Instances())
		if err := v.follow(ctx, c.session, inbox, sink); err != nil {
			return err
		}
		last = v
	}
}

// follow applies news until the view must be read afresh.
func (v *view) follow(ctx context.Context, session *connection.Session, inbox *connection.Inbox[news], sink registry.Sink) error {
	for inStep := true; inStep; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-inbox.Filled():
		}
		for _, item := range inbox.Take() {
			inStep = inStep && v.take(item, session.Recovering())
		}
		v.table.Flush(sink)
	}
	return nil
}
