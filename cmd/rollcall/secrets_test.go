package main

import (
	"log/slog"
	"net/http/httptest"
	"testing"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters"
	"github.com/rollcall/rollcall/admin"
	"github.com/rollcall/rollcall/registry"
)

// adminOf serves the admin handler of a process that has called nobody yet.
func adminOf(t *testing.T, url string) (*rollcall.Node, string) {
	node, err := rollcall.New(t.Context(), rollcall.Config{Registry: registry.Config{URL: url}}, rollcall.Options{Backends: adapters.All(), Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { _ = node.Close(t.Context()) })
	server := httptest.NewServer(admin.New(node, admin.Options{}))
	t.Cleanup(server.Close)
	return node, server.URL
}

func TestSecretsInMetadataNeverPrint(t *testing.T) {
	t.Parallel()
	url := localURL(t)
	one, _ := peer(t, "one", "1")
	one.Metadata["user.password"] = "hunter2"
	one.Metadata["dsn"] = "postgres://app:hunter2@db/stock"
	one.Metadata["jdbc"] = "jdbc:mysql://db/stock?user=app&password=hunter2"
	client, u := owner(t, url, one), at(t, url)
	node, handler := adminOf(t, url)
	res, err := node.Client().Get("http://inventory/")
	must(t, err)
	must(t, res.Body.Close())
	watch := u.start("watch", "inventory")
	watch.awaits("listed")

	for _, r := range []result{
		{t, watch.String(), ""}, u.run(0, "ls", "inventory"), u.run(0, "ls", "inventory", "--json"),
		u.run(0, "inspect", "--admin", handler, "--json"),
		u.run(exitUsage, "explain", "inventory", "-l", "dsn=x", "--admin", handler),
		u.run(exitNotFound, "explain", "inventory", "-l", "user.password=x"),
		u.run(exitNotFound, "call", "inventory", "-l", "user.password=x,jdbc=x"),
	} {
		r.says("(secret)").omits("hunter2")
	}
	u.run(0, "ls", "inventory", "--show-secrets").says(one.Metadata["dsn"])
	configured(t, "{service: orders, listen: '127.0.0.1:0', registry: %q, metadata: {dsn: %q}}", url, one.Metadata["dsn"]).
		run(0, "doctor").says("ok read-back").omits("hunter2")

	one = one.Clone()
	one.Metadata["user.password"] = "hunter3"
	must(t, client.Register(t.Context(), one))
	watch.awaits("changed inventory one")
	result{t, watch.String(), ""}.says("one a masked or empty value").omits("hunter")
}
