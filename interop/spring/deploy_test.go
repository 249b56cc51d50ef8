//go:build spring

package spring_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/internal/testserver"
)

const steadyPause = 300 * time.Millisecond

// warmRoutes calls once along each route, so that Spring has built its client and cached the list.
func (c callers) warmRoutes(t *testing.T, service string, count int) []route {
	t.Helper()
	routes := c.routes(t, service, count)
	for _, r := range routes {
		r.shares(t, 1, nil)
	}
	return routes
}

// replace swaps all three instances for new ones, well within the life of Spring's list.
func (c callers) replace(t *testing.T) {
	start := func(name string, i int) *service {
		return c.startGo(t, goSpec{service: "replaced", name: fmt.Sprint(name, i)}, rollcall.Drain(springDrain))
	}
	old := []*service{start("old", 0), start("old", 1), start("old", 2)}
	routes := c.warmRoutes(t, "replaced", 3)
	load := startTraffic(t, steadyPause, readsAndWrites, routes...)
	load.awaitAnswersFrom(t, "old0", "old1", "old2")

	for i, s := range old {
		start("new", i)
		c.servlet.awaitList(t, "replaced", 4)
		go func() { _ = s.stop() }() // The second call, below, gets the result.
		c.servlet.awaitList(t, "replaced", 3)
	}
	for _, s := range old {
		must(t, s.stop())
	}
	load.awaitAnswersFrom(t, "new0", "new1", "new2")
	for _, r := range routes {
		r.shares(t, 6, nil)
	}
	load.finish()
}

// restartInPlace stops each of two instances in turn, and starts its successor on the same port.
func (c callers) restartInPlace(t *testing.T) {
	addresses := []string{testserver.FreeAddr(t), testserver.FreeAddr(t)}
	start := func(name string, i int) *service {
		return c.startGo(t, goSpec{service: "restarted", name: fmt.Sprint(name, i), listen: addresses[i]}, rollcall.Drain(springDrain))
	}
	old := []*service{start("old", 0), start("old", 1)}
	routes := c.warmRoutes(t, "restarted", 2)
	load := startTraffic(t, steadyPause, readsAndWrites, routes...)
	load.awaitAnswersFrom(t, "old0", "old1")

	for i, s := range old {
		must(t, s.stop())
		start("new", i)
		c.routes(t, "restarted", 2) // Or the next stop could leave Spring an empty list.
	}
	load.awaitAnswersFrom(t, "new0")
	load.finish()
}

// sparseTraffic has pauses so long that the instance cannot tell that it still has callers.
func (c callers) sparseTraffic(t *testing.T) {
	old := c.startGo(t, goSpec{service: "sparse", name: "old"}, rollcall.Drain(springDrain))
	routes := c.warmRoutes(t, "sparse", 1)
	c.startGo(t, goSpec{service: "sparse", name: "new"})
	c.routes(t, "sparse", 2)
	load := startTraffic(t, 11*time.Second, []string{http.MethodPost}, routes...)
	must(t, old.stop())
	load.awaitAnswersFrom(t, "new")
	load.finish()
}

// shortDrainWarns also shows that the scenes above lose calls without their setting.
func (c callers) shortDrainWarns(t *testing.T) {
	address := testserver.FreeAddr(t)
	old := c.startGo(t, goSpec{service: "hasty", name: "old", listen: address})
	c.servlet.awaitList(t, "hasty", 1)
	c.servlet.route("template", "hasty").awaitAnswerFrom(t, "old")
	c.startGo(t, goSpec{service: "hasty", name: "new"})

	// A default drain ends at the first lull, and a busy JVM has lulls. An open call makes it last.
	release := old.holdCall(t, address)
	type outcome struct {
		answer string
		err    error
	}
	loaded := make(chan outcome, 1)
	served := old.calls.Load()
	go func() {
		answer, err := send(t.Context(), c.servlet.http, c.servlet.base+"/load/template/hasty?rate=20&seconds=20&post=true", "{}", nil)
		loaded <- outcome{answer, err}
	}()
	eventually(t, func() error { return unless(old.calls.Load() > served+10, "the load has not begun") })
	go func() { _ = old.stop() }() // The second call, below, gets the result.
	old.awaitLog(t, "calls are still arriving")
	release()
	must(t, old.stop())
	for _, want := range []string{`127.0.0.1 \"Java/`, "rollcall.Drain(40 * time.Second)"} {
		if !strings.Contains(old.log.String(), want) {
			t.Errorf("the log does not say %s", want)
		}
	}

	result := <-loaded
	must(t, result.err)
	var report struct {
		Sent, Failed      int
		Answers, Failures map[string]int
	}
	must(t, json.Unmarshal([]byte(result.answer), &report))
	t.Logf("%+v", report)
	if report.Sent != 400 || report.Answers["old"] == 0 || report.Failures["ConnectException"] == 0 {
		t.Error("want 400 calls, some answered and then some refused")
	}
}

func (c callers) drainThatDoesNotFit(t *testing.T) {
	spec := goSpec{service: "misfit"}
	inFile := goSpec{service: "misfit", configure: func(cfg *rollcall.Config) { cfg.Auto.Drain.Min = springDrain }}
	for how, s := range map[string]*service{
		"a later fx.StopTimeout": c.newGo(t, spec, rollcall.Drain(springDrain), fx.StopTimeout(30*time.Second)),
		"drain.min alone":        c.newGo(t, inFile),
	} {
		if err := s.app.Start(t.Context()); !errors.Is(err, rollcall.ErrConfig) || !strings.Contains(err.Error(), "stop timeout") {
			t.Errorf("with %s, the start returned %v", how, err)
		}
		if strings.Contains(s.log.String(), "msg=registered") {
			t.Errorf("with %s, the instance registered", how)
		}
	}
}
