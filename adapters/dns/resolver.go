package dns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"
)

// namedServerTimeout leaves time, within one poll, to ask another server.
const namedServerTimeout = 2 * time.Second

// resolver asks one server, or the machine's if that is empty. To it, a name that
// does not exist is an empty answer.
type resolver struct {
	net      *net.Resolver
	server   string
	networks []string
}

func newResolver(server, family string) resolver {
	dial := func(ctx context.Context, network, machines string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, cmp.Or(server, machines))
		if err == nil { // The resolver itself would read until its deadline.
			context.AfterFunc(ctx, func() { conn.Close() })
		}
		return conn, err
	}
	networks := map[string][]string{"": {"ip4", "ip6"}, "ipv4": {"ip4"}, "ipv6": {"ip6"}}[family]
	return resolver{&net.Resolver{PreferGo: true, StrictErrors: true, Dial: dial}, server, networks}
}

// addresses asks for each family apart, as a joint look-up may hide the failure of one.
func (r resolver) addresses(ctx context.Context, name string) (hosts []string, _ error) {
	for _, network := range r.networks {
		err := r.ask(ctx, name, func(ctx context.Context) error {
			found, err := r.net.LookupNetIP(ctx, network, name)
			for _, address := range found {
				hosts = append(hosts, address.Unmap().String())
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return hosts, nil
}

func (r resolver) srv(ctx context.Context, name string) (records []*net.SRV, _ error) {
	err := r.ask(ctx, name, func(ctx context.Context) (err error) {
		if _, records, err = r.net.LookupSRV(ctx, "", "", name); len(records) > 0 {
			return nil // A malformed record hides only itself.
		}
		return err
	})
	return records, err
}

func (r resolver) ask(ctx context.Context, name string, lookUp func(context.Context) error) error {
	if r.server != "" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, namedServerTimeout)
		defer cancel()
	}
	err := lookUp(ctx)
	failure, isDNS := errors.AsType[*net.DNSError](err)
	_, otherFamily := errors.AsType[*net.AddrError](err) // from the hosts file
	switch {
	case err == nil || otherFamily || isDNS && failure.IsNotFound:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("look up %s on %s: %w", name, cmp.Or(r.server, "the machine's DNS servers"), ctx.Err())
	case isDNS && r.server != "": // It would name the machine's server, which was not asked.
		corrected := *failure
		corrected.Server = r.server
		return &corrected
	}
	return err
}
