package consul_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/adapters/consul"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registry"
)

const readNodes = ` node_prefix "" { policy = "read" }`

func TestTokens(t *testing.T) {
	t.Parallel()
	cases(t, testserver.Consul(t, testserver.Options{Auth: true}), map[string]func(*testing.T, *testserver.Server){
		"FilteredReads":   filteredReads,
		"NarrowPolicy":    narrowPolicy,
		"StoredName":      policyNamesTheStoredName,
		"NodeHiddenLater": nodeHiddenLater,
		"Rotation":        tokenRotation,
	})
}

func withRules(server *testserver.Server, rules string) string {
	return "consul://" + server.Addr + "?token=" + server.ConsulToken(rules)
}

func filteredReads(t *testing.T, server *testserver.Server) {
	started(t, server.URL(), instanceOf("secret", 1))
	anonymous := open(t, "consul://"+server.Addr)
	for name, client := range map[string]*registry.Registry{
		"no token":        anonymous,
		"no node":         open(t, withRules(server, `service_prefix "" { policy = "read" }`)),
		"another service": open(t, withRules(server, `service "other" { policy = "read" }`+readNodes)),
	} {
		if got, err := client.Instances(bounded(t), "secret"); !errors.Is(err, registry.ErrDenied) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	if got, err := anonymous.Services(bounded(t)); !errors.Is(err, registry.ErrDenied) {
		t.Errorf("Services gave %v, %v", got, err)
	}
	if err := anonymous.Ping(bounded(t)); !errors.Is(err, registry.ErrDenied) {
		t.Errorf("Ping gave %v", err)
	}
}

func narrowPolicy(t *testing.T, server *testserver.Server) {
	instance := instanceOf("narrow", 1)
	caller := open(t, withRules(server, `service "narrow" { policy = "read" } node "node0" { policy = "read" }`))
	lists(t, caller, "narrow")
	if err := caller.Register(bounded(t), instance); !errors.Is(err, registry.ErrDenied) {
		t.Errorf("registering with a token that only reads gave %v", err)
	}

	owner := open(t, withRules(server, `service "narrow" { policy = "write" }`))
	must(t, owner.Ping(bounded(t)))
	must(t, owner.Register(bounded(t), instance))
	lists(t, caller, "narrow", instance)
	must(t, owner.Deregister(bounded(t), instance))
	lists(t, caller, "narrow")
}

func policyNamesTheStoredName(t *testing.T, server *testserver.Server) {
	lists(t, open(t, withRules(server, `service "order-book" { policy = "read" }`+readNodes)), "order_book")

	started(t, server.URL(), instanceOf("order_book", 1))
	caller := open(t, withRules(server, `service "order_book" { policy = "read" }`+readNodes))
	if got, err := caller.List(bounded(t), "order_book"); !errors.Is(err, registry.ErrDenied) || !strings.Contains(err.Error(), `"order-book"`) {
		t.Errorf("got %v, %v", got, err)
	}
}

func tokenRotation(t *testing.T, server *testserver.Server) {
	file := filepath.Join(t.TempDir(), "token")
	rotate := func(rules string) {
		must(t, os.WriteFile(file+".new", []byte(server.ConsulToken(rules)+"\n"), 0o600))
		must(t, os.Rename(file+".new", file))
	}
	const rules = `service "rotated" { policy = "write" }` + readNodes
	rotate(rules)
	instance := instanceOf("rotated", 1)
	w := watch(t, started(t, "consul://"+server.Addr+"?token_file="+file, instance), "rotated")
	w.sees(instance)

	// The agent syncs a record with the token that wrote it.
	before := storedOn(t, server, "rotated", "node0")[0].Service.ModifyIndex
	rotate(rules)
	eventually(t, func() error {
		if storedOn(t, server, "rotated", "node0")[0].Service.ModifyIndex == before {
			return errors.New("the record was not written with the new token")
		}
		return nil
	})

	w.always = allUp(1)
	rotate(readNodes)
	w.until("a refusal", func(s registry.Snapshot) bool { return errors.Is(s.Err, registry.ErrDenied) })
}

// A catalog that the token may no longer read looks like one that has lost the record.
func nodeHiddenLater(t *testing.T, server *testserver.Server) {
	const rules = `service "unseen" { policy = "write" }`
	file, instance := filepath.Join(t.TempDir(), "token"), instanceOf("unseen", 1)
	seeing, blind := server.ConsulToken(rules+readNodes), server.ConsulToken(rules)
	must(t, os.WriteFile(file, []byte(seeing), 0o600))
	writer := writerOf(t, "consul://"+server.Addr+"?token_file="+file)
	eventually(t, func() error { // A Put skips its look at the catalog if the answer is slow.
		for _, token := range []string{seeing, blind} {
			must(t, os.WriteFile(file, []byte(token), 0o600))
			must(t, writer.Put(bounded(t), instance))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		if err := writer.Hold(ctx, instance); !strings.Contains(fmt.Sprint(err), "lost the record") {
			return fmt.Errorf("Hold gave %w", err)
		}
		return nil
	})
	must(t, writer.Put(bounded(t), instance))
}

// Not parallel: it sets the environment.
func TestEnvironmentDecidesNothing(t *testing.T) {
	server := testserver.Consul(t, testserver.Options{TLS: true})
	for name, value := range map[string]string{
		"CONSUL_HTTP_SSL_VERIFY": "false", "CONSUL_HTTP_SSL": "true", "CONSUL_CACERT": server.TLS.CAFile,
		"CONSUL_HTTP_TOKEN": "ambient", "CONSUL_HTTP_TOKEN_FILE": filepath.Join(t.TempDir(), "absent"),
		"CONSUL_NAMESPACE": "other", "CONSUL_PARTITION": "other", "CONSUL_HTTP_AUTH": "a:b",
	} {
		t.Setenv(name, value)
	}
	url := with(server.URL(), fmt.Sprintf("tls.cert_file=%s&tls.key_file=%s", server.TLS.CertFile, server.TLS.KeyFile))
	if _, err := open(t, url).List(bounded(t), "pay"); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an unknown authority gave %v", err)
	}
	instance := instanceOf("pay", 1)
	lists(t, started(t, with(url, "tls.ca_file="+server.TLS.CAFile), instance), "pay", instance)

	lists(t, open(t, scripted(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "" || r.Header.Get("X-Consul-Token") != "" || r.Header.Get("Authorization") != "" {
			t.Errorf("sent %s with %v", r.URL, r.Header)
		}
		answer(w, 1, 1)
	})), "pay", instance)
}

func TestBadOptionsAreNamed(t *testing.T) {
	t.Parallel()
	for url, culprit := range map[string]string{
		"consul://":                               "servers",
		"consul://127.0.0.1?ttl=10ms":             "ttl",
		"consul://127.0.0.1?streams=0":            "streams",
		"consul://127.0.0.1?deregister_after=5s":  "deregister_after",
		"consul://127.0.0.1?check.http=healthz":   "check.http",
		"consul://127.0.0.1?check.interval=2s":    "check.http",
		"consul://127.0.0.1?check.interval=100ms": "check.interval",
		"consul://127.0.0.1?datacentre=a":         `"datacenter"`,
	} {
		_, err := registry.Open(t.Context(), registry.Config{URL: url}, registry.Options{}, consul.Backend)
		if !errors.Is(err, registry.ErrConfig) || !strings.Contains(err.Error(), culprit) {
			t.Errorf("%s gave %v, want an error that names %s", url, err, culprit)
		}
	}
}
