package database_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall"
	"github.com/rollcall/rollcall/adapters/static"
	"github.com/rollcall/rollcall/examples/database"
	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/health/mysqlcheck"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/loadbalancer"
	"github.com/rollcall/rollcall/registry"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func setReadOnly(t *testing.T, server *testserver.Server, value string) {
	db, err := sql.Open("mysql", fmt.Sprintf("%s:%s@tcp(%s)/", server.Username, server.Password, server.Addr))
	must(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), "SET GLOBAL read_only = "+value)
	must(t, err)
}

func TestNewConnectionsFollowThePrimary(t *testing.T) {
	first, second := testserver.MariaDB(t, testserver.Options{}), testserver.MariaDB(t, testserver.Options{})
	setReadOnly(t, second, "ON")

	path := filepath.Join(t.TempDir(), "rollcall.yaml")
	must(t, os.WriteFile(path, fmt.Appendf(nil, `
registry: static://orders-db=%s,%s
services:
  orders-db:
    health: {type: mysql, username: %q, password: %q, writable: true, timeout: 20s}
`, first.Addr, second.Addr, first.Username, first.Password), 0o600))
	cfg, err := rollcall.LoadConfigFile(path)
	must(t, err)
	node, err := rollcall.New(t.Context(), cfg, rollcall.Options{Backends: []registry.Backend{static.Backend}, HealthChecks: []health.Kind{mysqlcheck.Kind}})
	must(t, err)
	defer node.Close(context.Background())

	db, err := database.Open(node.Balancer(), first.Username, first.Password)
	must(t, err)
	defer db.Close()
	db.SetMaxIdleConns(0)
	reaches := func(server *testserver.Server) error {
		var port string
		if err := db.QueryRowContext(t.Context(), "SELECT @@port").Scan(&port); err != nil || strings.HasSuffix(server.Addr, ":"+port) {
			return err
		}
		return fmt.Errorf("reached port %s, not %s", port, server.Addr)
	}
	await := func(what string, holds func() bool) {
		began := time.Now()
		for ; !holds(); time.Sleep(20 * time.Millisecond) {
			if time.Since(began) > time.Minute {
				t.Fatalf("never saw %s: %v", what, reaches(second))
			}
		}
		t.Log(what, "after", time.Since(began))
	}
	always := func(server *testserver.Server) bool {
		for range 20 {
			if reaches(server) != nil {
				return false
			}
		}
		return true
	}

	if !always(first) {
		t.Fatal("one of the first connections missed the primary:", reaches(first))
	}
	setReadOnly(t, first, "ON")
	setReadOnly(t, second, "OFF")
	await("the new primary", func() bool { return always(second) })

	second.Stop()
	await("no primary", func() bool { return errors.Is(reaches(first), loadbalancer.ErrNoInstances) })
}
