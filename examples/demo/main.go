// Command demo starts four processes of one service, calls them by service ID and by
// version, then stops one and kills another under traffic. It needs no registry server.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/local"
	"github.com/rollcall/rollcall/loadbalancer/routing"
	"github.com/rollcall/rollcall/registry"
)

func main() {
	if len(os.Args) == 3 && os.Args[1] == "inventory" {
		serveInventory(os.Args[2])
		return
	}
	if err := run(); err != nil {
		log.SetFlags(0)
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	dir, err := os.MkdirTemp("", "rollcall-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	url := "local:///" + filepath.ToSlash(dir)

	fmt.Println("Starting four processes of the service \"inventory\"")
	var fleet []*instance
	for i, version := range []string{"1.0", "1.0", "1.0", "2.0"} {
		started, err := startInstance(string(rune('a'+i)), version, url, dir)
		if err != nil {
			return errors.Join(context.Cause(ctx), err)
		}
		defer started.kill()
		fleet = append(fleet, started)
	}

	node, err := rollcall.New(ctx, rollcall.Config{Registry: registry.Config{URL: url}},
		rollcall.Options{Backends: []registry.Backend{local.Backend}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	defer func() { _ = node.Close(context.Background()) }()

	calls := &caller{peers: node.Client()}
	for _, step := range []struct {
		title     string
		selector  routing.Selector
		meanwhile func()
	}{
		{title: "GET http://inventory/items/42"},
		{title: "The same, asking for version=2.0", selector: routing.Equal("version", "2.0")},
		{title: "Stopping a under traffic, as a deploy would", meanwhile: fleet[0].stop},
		{title: "Killing b under traffic, as a crash would", meanwhile: fleet[1].kill},
	} {
		fmt.Printf("\n%s\n", step.title)
		answers := calls.during(routing.WithSelector(ctx, step.selector), func() {
			time.Sleep(300 * time.Millisecond)
			if step.meanwhile != nil {
				step.meanwhile()
				time.Sleep(time.Second)
			}
		})
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		fmt.Printf("  %s\n", answers)
	}

	fmt.Printf("\n%d calls, %d failed\n", calls.made, len(calls.failures))
	return errors.Join(calls.failures...)
}
