// Command gin runs a gin service without fx. The same lines suit any router that is an http.Handler.
package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/gin-gonic/gin"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/local"
	"github.com/rollcall/rollcall/registry"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	cfg, err := rollcall.LoadConfig()
	if err != nil {
		return err
	}
	node, err := rollcall.New(ctx, cfg, rollcall.Options{Backends: []registry.Backend{local.Backend}})
	if err != nil {
		return err
	}

	router := gin.Default() // Its handlers call other services with node.Client().
	router.GET("/hello", func(c *gin.Context) { c.String(http.StatusOK, "hello from gin") })

	server, err := node.Server(router)
	if err != nil {
		return err
	}
	return node.Serve(ctx, server) // Registers, and at the signal leaves, drains and stops.
}
