package routing_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/loadbalancer/routing"
)

var versions = fleet("1 v=1", "2 v=2", "3 v=3")

func toVersion(v int) routing.Rule {
	return routing.Rule{Target: routing.Target{Selector: sel(fmt.Sprint("v=", v))}}
}

func rulesText(v int) string {
	return fmt.Sprintf("services:\n  svc:\n    rules:\n      - selector: v=%d\n", v)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

// settle passes fake time.
func settle() {
	time.Sleep(5 * time.Second)
	synctest.Wait()
}

func TestEditingTheRulesFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "rules.yaml")
		write(t, path, rulesText(1))
		p := start(t, fmt.Sprintf("routing: {rules_file: %q}\nservices: {svc: {selector: v=3}}", path))
		same(t, p.reach(plain, call(), versions), "1")
		settle()
		same(t, p.log.count("\n"), 0)

		write(t, path, "services: {svc: {routing: {rules: [{selector: v=2}]}}}")
		settle()
		same(t, p.reach(plain, call(), versions), "2")
		same(t, p.log.count("routing rules changed"), 1)

		bad := []string{"services: {svc: {rulez: []}}", "services: {svc: {rules: [{stamp: {x: y}}]}, a: {selector: b}}",
			"services: {svc: {selector: a, routing: {selector: b}}}"}
		for whole := rulesText(1); len(bad) < len(whole); {
			bad = append(bad, whole[:len(bad)-3]) // every way to stop short of "v"
		}
		for i, text := range bad {
			write(t, path, text)
			settle()
			if got := p.reach(plain, call(), versions); got != "2" || p.log.count("keeping the old rules") != i+1 {
				t.Fatalf("after %q: reached %s, with %d complaints", text, got, p.log.count("keeping the old rules"))
			}
		}
		must(t, os.Remove(path))
		settle()
		same(t, p.reach(plain, call(), versions), "2")

		for _, none := range []string{"services: {svc: {rules: []}}", "services: {}"} {
			write(t, path, rulesText(1))
			settle()
			same(t, p.reach(plain, call(), versions), "1")
			write(t, path, none)
			settle()
			same(t, p.reach(plain, call(), versions), "3")
		}
	})
}

func TestRulesFileSwappedBySymlink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		mount := func(v int) {
			name := fmt.Sprint("..", v)
			write(t, filepath.Join(dir, name, "rules.yaml"), rulesText(v))
			must(t, os.Symlink(name, filepath.Join(dir, "..next")))
			must(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
		}
		mount(1)
		path := filepath.Join(dir, "rules.yaml")
		must(t, os.Symlink("..data/rules.yaml", path))
		p := start(t, fmt.Sprintf("routing: {rules_file: %q}", path))
		mount(2)
		settle()
		same(t, p.reach(plain, call(), versions), "2")
		p.Close()
		mount(3)
		settle()
		same(t, p.reach(plain, call(), versions), "2")
	})
}

func TestABadRulesFileFailsTheStart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rules.yaml")
	_, err := load(fmt.Sprintf("routing: {rules_file: %q}", path))
	same(t, errors.Is(err, os.ErrNotExist), true)
	write(t, path, "services:\n  svc:\n    selector: a=\n")
	_, err = load(fmt.Sprintf("routing: {rules_file: %q}", path))
	mentions(t, err, "rules.yaml:3")
}

func TestRulesFromCodeOutliveConfigEdits(t *testing.T) {
	p := start(t, rulesText(1))
	must(t, p.SetRules("svc", toVersion(2)))
	services := map[string]routing.ServiceConfig{"svc": {Rules: []routing.Rule{toVersion(3)}}}
	must(t, p.SetServices(services))
	same(t, p.reach(plain, call(), versions), "2")
	mentions(t, p.SetRules("svc", routing.Rule{Name: "empty"}), "services.svc: rules[0] (empty)")
	same(t, p.reach(plain, call(), versions), "2")
	must(t, p.ResetRules("svc"))
	same(t, p.reach(plain, call(), versions), "3")

	services["svc"].Rules[0] = toVersion(1)
	must(t, p.SetServices(services))
	same(t, p.reach(plain, call(), versions), "1")
	must(t, p.SetServices(nil))
	same(t, p.reach(plain, call(), versions), "1 2 3")
}

func TestRoutesOutliveAChangeOfRules(t *testing.T) {
	p := start(t, rulesText(1))
	before, _ := p.Route(plain, call())
	var wg sync.WaitGroup
	wg.Go(func() {
		for i := range 200 {
			other := routing.Rule{Match: routing.Match{Path: fmt.Sprint("/", i)}, Target: toVersion(2).Target}
			if err := p.SetRules("svc", other, toVersion(1)); err != nil {
				t.Error(err)
			}
		}
	})
	for range 2000 {
		route, _ := p.Route(plain, call())
		same(t, route, before)
	}
	wg.Wait()
}
