package redis_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/rollcall/rollcall/adapters/redis"
	"github.com/rollcall/rollcall/internal/drivertest"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry/registrytest"
)

// printer stands in for go-redis's global logger, which writes to the user's stderr.
type printer struct{ used atomic.Bool }

func (p *printer) Printf(_ context.Context, format string, args ...any) {
	p.used.Store(true)
	fmt.Fprintf(os.Stderr, "go-redis would have printed: "+format+"\n", args...)
}

func TestMain(m *testing.M) {
	var p printer
	goredis.SetLogger(&p)
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		if p.used.Load() {
			code = 1
		}
		os.Exit(code)
	}))
}

func command(t *testing.T, server *testserver.Server, text string) string {
	t.Helper()
	reply, err := server.Redis(t.Context(), text)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func harness(url string, master *testserver.Server) registrytest.Harness {
	url += "&ttl=4s" + drivertest.TLSOptions(master)
	h := registrytest.Harness{
		Open: drivertest.Opener(redis.Backend, url),
		Delete: func(t *testing.T, i registration.Instance) {
			if reply := command(t, master, "HDEL rollcall:instances:"+i.Service+" "+i.ID); reply != ":1\r\n" {
				t.Fatalf("deleting the record gave %q", reply)
			}
		},
		Wipe:   func(t *testing.T) { command(t, master, "FLUSHALL") },
		Expiry: 4 * time.Second,
	}
	if master.Password != "" {
		h.OpenRefused = registrytest.Opener(strings.Replace(url, master.Password, "wrong", 1), redis.Backend)
	}
	return h
}

func TestConformance(t *testing.T) {
	t.Parallel()
	drivertest.Parallel(t, map[string]func(*testing.T){
		"open": func(t *testing.T) {
			server := testserver.Redis(t, testserver.Options{})
			registrytest.Run(t, harness(server.URL()+"?", server))
		},
		"password and TLS": func(t *testing.T) {
			server := testserver.Redis(t, testserver.Options{Auth: true, TLS: true})
			h := harness(server.URL()+"?", server)
			h.Wipe = func(*testing.T) { server.Wipe() }
			registrytest.Run(t, h)
		},
		"least rights": func(t *testing.T) {
			server := testserver.Redis(t, testserver.Options{Auth: true})
			command(t, server, "ACL SETUSER service on >"+server.Password+" "+ownerRights)
			registrytest.Run(t, harness("redis://service:"+server.Password+"@"+server.Addr+"?", server))
		},
		"Sentinel": func(t *testing.T) {
			group := testserver.RedisSentinel(t, testserver.Options{Auth: true, TLS: true})
			registrytest.Run(t, harness(group.URL(), group.Master))
		},
	})
}

// The rights that the manual gives.
const (
	callerRights = "~rollcall:* resetchannels &rollcall:* +eval +evalsha +time +select +ping +subscribe +unsubscribe +hget +hmget +hgetall +zscore +zrangebyscore"
	ownerRights  = callerRights + " +publish +hset +hsetnx +hdel +hincrby +zadd +zrem"
)
