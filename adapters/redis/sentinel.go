package redis

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/connection"
)

var errDemoted = errors.New("the server that a Sentinel named as the master is a replica")

// followMaster asks one Sentinel for the master, and ends the session when that
// changes: a master that was replaced goes on taking writes for a while. Losing
// the Sentinel is no break. Another one is asked instead.
func followMaster(ctx context.Context, session *connection.Session, first string, sentinels []string, o options) (string, error) {
	client := func(at int) *goredis.SentinelClient {
		return goredis.NewSentinelClient(clientOptions(session.Context(), sentinels[at], o.SentinelUsername, o.SentinelPassword, o.TLS))
	}
	at := slices.Index(sentinels, first)
	sentinel := client(at)
	master, err := askMaster(ctx, sentinel, o.MasterName)
	if err != nil {
		sentinel.Close()
		return "", err
	}
	session.Go(func() {
		session.End(registry.Every(session.Context(), probeInterval, func(ctx context.Context) error {
			latest, err := askMaster(ctx, sentinel, o.MasterName)
			if err != nil {
				sentinel.Close()
				at = (at + 1) % len(sentinels)
				sentinel = client(at)
			} else if latest != master {
				return fmt.Errorf("the master has moved from %s to %s", master, latest)
			}
			return nil
		}))
		sentinel.Close()
	})
	return master, nil
}

func askMaster(ctx context.Context, sentinel *goredis.SentinelClient, name string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, connection.AnswerTimeout)
	defer cancel()
	hostAndPort, err := sentinel.GetMasterAddrByName(ctx, name).Result()
	switch {
	case lacksAuth(err):
		return "", errNoAuth
	case isRefusal(err):
		return "", fmt.Errorf("%w: check sentinel_username and sentinel_password: %w", registry.ErrDenied, err)
	case err != nil && !errors.Is(err, goredis.Nil):
		return "", err
	case len(hostAndPort) != 2:
		return "", fmt.Errorf("this Sentinel knows no master named %q", name)
	}
	return net.JoinHostPort(hostAndPort[0], hostAndPort[1]), nil
}

// checkRole refuses a master that was demoted: a Sentinel may be behind, or gone. It asks by
// HELLO, which unlike ROLE needs no right. A server that has that disabled is given the benefit of the doubt.
func (c *conn) checkRole(ctx context.Context) error {
	var facts []any
	err := c.command(func() (err error) {
		facts, err = c.client.Do(ctx, "HELLO").Slice()
		return err
	})
	if _, answered := errors.AsType[goredis.Error](err); answered {
		return nil // Any other cause fails the rest of the probe too.
	}
	for pair := range slices.Chunk(facts, 2) {
		if pair[0] == "role" && pair[len(pair)-1] != "master" {
			return errDemoted
		}
	}
	return err
}
