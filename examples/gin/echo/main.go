// Command echo runs an echo service under fx. Without fx, it is written like the gin example.
package main

import (
	"net/http"

	"github.com/labstack/echo/v4"
	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/local"
)

func main() {
	fx.New(rollcall.Module(local.Backend), rollcall.HTTPServer(), fx.Provide(newRouter)).Run()
}

func newRouter() http.Handler {
	router := echo.New()
	router.GET("/hello", func(c echo.Context) error { return c.String(http.StatusOK, "hello from echo") })
	return router
}
