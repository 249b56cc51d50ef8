package drills

import (
	"context"
	"fmt"
	"testing"

	"github.com/zeromicro/go-zero/core/conf"
	"github.com/zeromicro/go-zero/zrpc"
	"google.golang.org/grpc"

	"github.com/rollcall/rollcall/bench/internal/measure"
	"github.com/rollcall/rollcall/internal/drill"
	"github.com/rollcall/rollcall/internal/drill/wire"
	"github.com/rollcall/rollcall/internal/testserver"
)

const goZeroRole = "go-zero-server"

type goZeroSubject struct{ retries bool }

func (goZeroSubject) Server(drill.ServerSpec) testserver.Command { return server(goZeroRole) }

func (goZeroSubject) Listed(ctx context.Context, url string) (int, error) {
	return countKeys(ctx, url, drill.Service+"/")
}

func goZeroEtcd(url string) string {
	return fmt.Sprintf("Etcd: {Hosts: [%q], Key: %s}\n", etcdAddr(url), drill.Service)
}

const goZeroRetries = `{"loadBalancingPolicy": "p2c_ewma", "methodConfig": [{"name": [{}], "retryPolicy": {
	"maxAttempts": 3, "initialBackoff": "0.001s", "maxBackoff": "0.01s", "backoffMultiplier": 2, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`

func (s goZeroSubject) Dial(t testing.TB, spec drill.CallerSpec) drill.Caller {
	var config zrpc.RpcClientConf
	measure.Must(t, conf.LoadFromYamlBytes([]byte(goZeroEtcd(spec.Registries[0])), &config))
	var options []zrpc.ClientOption
	if s.retries {
		options = append(options, zrpc.WithDialOption(grpc.WithDefaultServiceConfig(goZeroRetries)))
	}
	client, err := zrpc.NewClient(config, options...)
	measure.Must(t, err)
	return caller(func(ctx context.Context, call drill.Call) error { return wire.CallGRPC(ctx, client.Conn(), call) })
}

// serveGoZero turns off the debug server, which would listen on every interface, and the
// shedding of load, which would count the other drills' use of the machine against go-zero.
func serveGoZero(app *drill.App) error {
	text := fmt.Sprintf("Name: %s\nListenOn: %q\nDevServer: {Enabled: false}\nCpuThreshold: 0\n", drill.Service, app.Spec.Listen[drill.GRPC])
	var config zrpc.RpcServerConf
	if err := conf.LoadFromYamlBytes([]byte(text+goZeroEtcd(app.Spec.Registries[0])), &config); err != nil {
		return err
	}
	server, err := zrpc.NewServer(config, func(server *grpc.Server) {
		wire.Register(server, app)
		ready(app) // go-zero has registered and listens by now.
	})
	if err != nil {
		return err
	}
	server.Start()
	return nil
}
