// Command gateway passes public requests on to services: /items/ to inventory, and
// /orders/ to orders. Its rollcall.yaml keeps strangers from steering them.
package main

import (
	"net/http"
	"net/http/httputil"
	"net/url"

	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/local"
)

func main() {
	fx.New(
		rollcall.Module(local.Backend),
		rollcall.HTTPServer(),
		fx.Provide(newHandler),
	).Run()
}

func newHandler(peers *rollcall.Client) http.Handler {
	mux := http.NewServeMux()
	// A fixed table: a service ID taken from the request would open every service to the public.
	for path, service := range map[string]string{"/items/": "inventory", "/orders/": "orders"} {
		mux.Handle(path, &httputil.ReverseProxy{
			Transport: peers.Transport,
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(&url.URL{Scheme: "http", Host: service})
				r.SetXForwarded()
			},
		})
	}
	return mux
}
