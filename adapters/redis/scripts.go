package redis

import (
	"context"
	"crypto/rand"
	"embed"
	"strconv"

	goredis "github.com/redis/go-redis/v9"
)

//go:embed lua/*.lua
var sources embed.FS

var (
	putScript      = script("put")
	renewScript    = script("renew")
	removeScript   = script("remove")
	overrideScript = script("override")
	listScript     = script("list")
	servicesScript = script("services")
	probeScript    = script("probe")
)

func script(name string) *goredis.Script {
	common, _ := sources.ReadFile("lua/common.lua") // Embedded, so it cannot fail.
	body, _ := sources.ReadFile("lua/" + name + ".lua")
	return goredis.NewScript(string(common) + string(body))
}

// layout names the keys and channels, as lua/common.lua does.
type layout struct {
	prefix   string
	channels string // holds the database, because channels are common to all of them
}

func newLayout(prefix string, database int) layout {
	return layout{prefix + ":", prefix + ":changes:" + strconv.Itoa(database) + ":"}
}

func (l layout) state() string { return l.prefix + "state" }

func (l layout) overrides(service string) string { return l.prefix + "overrides:" + service }

// run declares no keys: Redis would demand the right to write them, even of a script that only reads.
func (c *conn) run(ctx context.Context, script *goredis.Script, args ...string) *goredis.Cmd {
	all := []any{c.keys.prefix, c.keys.channels, rand.Text()}
	for _, arg := range args {
		all = append(all, arg)
	}
	var reply *goredis.Cmd
	err := c.command(func() error {
		reply = script.Run(ctx, c.client, nil, all...)
		return reply.Err()
	})
	reply.SetErr(err)
	return reply
}
