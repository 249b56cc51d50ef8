// Command kubernetes is the service that manifest.yaml deploys. It answers probes,
// and passes every other request on to inventory.
package main

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/etcd"
	"github.com/rollcall/rollcall/health"
)

var (
	service = fx.Options(rollcall.Module(etcd.Backend), rollcall.HTTPServer(), fx.Provide(newHandler))
	// Spring Cloud callers keep their list for 35 s. Leave this out if there are none.
	drain = rollcall.Drain(40 * time.Second)
)

func main() { fx.New(service, drain).Run() }

func newHandler(peers *rollcall.Client, probes health.Probes) http.Handler {
	inventory := &url.URL{Scheme: "http", Host: "inventory"}
	return probes.Wrap(&httputil.ReverseProxy{
		Transport: peers.Transport,
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(inventory) },
	})
}
