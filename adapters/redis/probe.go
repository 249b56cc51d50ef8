package redis

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
)

var errShortReply = errors.New("a script's reply is too short")

// prober finds, for all watches at once, what no message has told them: a wipe,
// a lease that ran out, or a message that was lost.
type prober struct {
	conn                *conn
	needsMaster         bool
	epoch, now, changes string           // at the last probe
	versions            map[string]int64 // by service, read at the last probe
}

func (p *prober) probe(ctx context.Context) error {
	if p.needsMaster {
		if err := p.conn.checkRole(ctx); err != nil {
			return err
		}
	}
	reply, err := p.conn.run(ctx, probeScript, p.now).StringSlice()
	if err != nil {
		return err
	}
	if len(reply) < 3 {
		return errShortReply
	}
	feed := p.conn.feed
	wiped, changed := reply[0] != p.epoch, reply[2] != p.changes
	p.epoch, p.now, p.changes = reply[0], reply[1], reply[2]

	// One probe late, so that a message which is merely on its way causes no reload.
	for service, version := range p.versions {
		feed.deliver(service, news{reached: version})
	}
	p.versions = nil
	for _, lease := range reply[3:] {
		service, _, _ := strings.Cut(lease, "/")
		feed.deliver(service, news{reload: true})
	}
	switch {
	case wiped:
		for _, service := range feed.services() {
			feed.deliver(service, news{reload: true})
		}
	case changed:
		if err := p.readVersions(ctx, feed.services()); err != nil {
			return err
		}
	}
	return feed.ping(ctx)
}

func (p *prober) readVersions(ctx context.Context, services []string) error {
	if len(services) == 0 {
		return nil
	}
	fields := slices.Clone(services)
	for i := range fields {
		fields[i] = "version:" + fields[i]
	}
	var values []any
	err := p.conn.command(func() (err error) {
		values, err = p.conn.client.HMGet(ctx, p.conn.keys.state(), fields...).Result()
		return err
	})
	p.versions = make(map[string]int64, len(values))
	for i, value := range values[:min(len(values), len(services))] {
		text, _ := value.(string)
		p.versions[services[i]] = number(text)
	}
	return err
}

// number reads a counter, which is empty before its first use.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
