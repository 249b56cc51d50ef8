package drills

import (
	"context"
	"log"
	"net/http"
	"os"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/rollcall/rollcall/internal/drill"
	"github.com/rollcall/rollcall/internal/testserver"
)

// server returns a command that runs this program as a peer's server.
func server(role string) testserver.Command {
	self, err := os.Executable()
	return testserver.Command{Path: self, Args: []string{role}, Prepare: func(string) error { return err }}
}

// ready tells the drill that the server has started.
func ready(app *drill.App) { go func() { log.Fatal(app.ServeControl()) }() }

func etcdAddr(url string) string { return strings.TrimPrefix(url, "etcd://") }

func dialEtcd(url string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: []string{etcdAddr(url)}, Logger: zap.NewNop()})
}

func countKeys(ctx context.Context, url, prefix string) (int, error) {
	client, err := dialEtcd(url)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	keys, err := client.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return 0, err
	}
	return int(keys.Count), nil
}

// transport returns net/http's default, as the peers use it, or one that keeps as many connections as Rollcall's.
func transport(tuned bool) http.RoundTripper {
	if tuned {
		return &http.Transport{MaxIdleConnsPerHost: 1024}
	}
	return http.DefaultTransport
}

// caller is a [drill.Caller] whose process ends with its drill, and so has nothing to close.
type caller func(context.Context, drill.Call) error

func (c caller) Call(ctx context.Context, call drill.Call) error { return c(ctx, call) }
func (caller) Close()                                            {}
