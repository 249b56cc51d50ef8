package redis

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/connection"
)

const probeInterval = time.Second

var (
	unknownAuth = regexp.MustCompile(`(?i)unknown command .auth.`)
	errNoAuth   = fmt.Errorf("%w: the server has no AUTH command, so it takes no password", registry.ErrDenied)
)

// conn is the connection to one server: a small pool for commands, and one socket for all watches.
type conn struct {
	session *connection.Session
	client  *goredis.Client
	keys    layout
	feed    *feed
	// inUse is read-locked by commands. Closed under one, go-redis prints a complaint.
	inUse sync.RWMutex
}

func connect(ctx context.Context, session *connection.Session, server string, o options) (*conn, error) {
	settings := clientOptions(session.Context(), server, o.Username, o.Password, o.TLS)
	settings.DB = o.Database
	c := &conn{session: session, client: goredis.NewClient(settings), keys: newLayout(o.Prefix, o.Database)}
	c.feed = newFeed(c)
	session.OnEnd(func() {
		c.inUse.Lock() // The sockets are closing, so commands return at once.
		defer c.inUse.Unlock()
		c.feed.subscription.Close()
		c.client.Close()
	})
	probe := (&prober{conn: c, needsMaster: o.MasterName != ""}).probe
	if err := probe(ctx); err != nil {
		return nil, err
	}
	session.Probe(probeInterval, probe)
	return c, nil
}

// command runs one use of the client.
func (c *conn) command(send func() error) error {
	c.inUse.RLock()
	defer c.inUse.RUnlock()
	return c.explain(send())
}

// checkWritable returns an error if the server refuses writes: a lease then runs out
// although its owner lives. Redis 7 refuses a script that begins with #! whenever it would
// refuse a write, whatever the caller's rights. Redis 6 cannot compile it, and so does not say.
func (c *conn) checkWritable(ctx context.Context) error {
	err := c.command(func() error { return c.client.Eval(ctx, "#!lua\nreturn 1", nil).Err() })
	if err == nil || strings.Contains(err.Error(), "Error compiling script") {
		return nil
	}
	return fmt.Errorf("leases have run out, and the server may not be taking renewals: %w", err)
}

// explain marks refused credentials, and leaves a server that cannot serve.
func (c *conn) explain(err error) error {
	_, answered := errors.AsType[goredis.Error](err)
	switch {
	case err == nil:
	case lacksAuth(err):
		return errNoAuth
	case isRefusal(err):
		return fmt.Errorf("%w: %w", registry.ErrDenied, err)
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		// The caller's own haste says nothing about the server.
	case !answered || strings.Contains(err.Error(), "READONLY"):
		c.session.End(err)
	}
	return err
}

// lacksAuth reports whether the server does not know AUTH. Its error then repeats the password.
func lacksAuth(err error) bool { return err != nil && unknownAuth.MatchString(err.Error()) }

func isRefusal(err error) bool {
	if err == nil {
		return false
	}
	// Inside a script, a missing right has no code of its own.
	return goredis.IsAuthError(err) || goredis.IsPermissionError(err) ||
		strings.Contains(err.Error(), "The user executing the script") || strings.Contains(err.Error(), "ACL failure in script")
}
