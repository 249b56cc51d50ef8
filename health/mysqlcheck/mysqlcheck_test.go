package mysqlcheck_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"go.uber.org/goleak"

	"github.com/rollcall/rollcall/health"
	"github.com/rollcall/rollcall/health/mysqlcheck"
	"github.com/rollcall/rollcall/internal/testserver"
	"github.com/rollcall/rollcall/registration"
)

// patience replaces the time-out wherever that is not under test, as the machine may be busy.
const patience = time.Minute

// printed counts what the driver would write to standard error.
type printed struct{ atomic.Int32 }

func (p *printed) Print(...any) { p.Add(1) }

func TestMain(m *testing.M) {
	var lines printed
	_ = mysql.SetLogger(&lines)
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		if lines.Load() > 0 {
			log.Fatal("the driver printed something")
		}
		os.Exit(code)
	}))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checker(t *testing.T, server *testserver.Server, change func(*mysqlcheck.Options)) *mysqlcheck.Checker {
	options := mysqlcheck.Options{Addr: server.Addr, Username: server.Username, Password: health.NewSecret(server.Password), Timeout: patience}
	change(&options)
	c := mysqlcheck.New(options)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func run(t *testing.T, server *testserver.Server, statement string) {
	t.Helper()
	db, err := sql.Open("mysql", fmt.Sprintf("%s:%s@tcp(%s)/", server.Username, server.Password, server.Addr))
	must(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), statement)
	must(t, err)
}

func TestTwoServers(t *testing.T) {
	t.Parallel()
	first := testserver.MariaDB(t, testserver.Options{})
	second := testserver.MariaDB(t, testserver.Options{Args: []string{"--read-only"}})
	t.Run("they swap roles", func(t *testing.T) { swapRoles(t, first, second) })

	t.Run("errors from the server are definite", func(t *testing.T) {
		for want, change := range map[string]func(*mysqlcheck.Options){
			"Access denied":    func(o *mysqlcheck.Options) { o.Password = health.NewSecret("hunter2") },
			"Unknown database": func(o *mysqlcheck.Options) { o.Database = "none" },
			"app.orders": func(o *mysqlcheck.Options) {
				o.Database, o.Query, o.Writable = testserver.MariaDBDatabase, "SELECT 1 FROM orders", true
			},
		} {
			err := checker(t, second, change).Check(t.Context())
			if !health.IsDefinite(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	})

	t.Run("one connection is kept, and opened again if killed", func(t *testing.T) {
		run(t, second, "CREATE USER probe@'127.0.0.1' WITH MAX_CONNECTIONS_PER_HOUR 2")
		c := checker(t, second, func(o *mysqlcheck.Options) { o.Username, o.Password, o.Writable = "probe", health.Secret{}, true })
		for i := range 6 {
			if i == 3 {
				run(t, second, "KILL USER probe")
			}
			must(t, c.Check(t.Context()))
		}
	})

	t.Run("a frozen server times out", func(t *testing.T) {
		c := checker(t, first, func(o *mysqlcheck.Options) { o.Timeout = 0 })
		for c.Check(t.Context()) != nil {
			continue // until it has a connection
		}
		first.Pause()
		defer first.Resume()
		for _, stage := range []string{"query", "login"} {
			if err := c.Check(t.Context()); !errors.Is(err, context.DeadlineExceeded) || health.IsDefinite(err) {
				t.Errorf("the %s gave %v", stage, err)
			}
		}
	})

	t.Run("a stopped server fails the next check", func(t *testing.T) {
		c := checker(t, first, func(*mysqlcheck.Options) {})
		must(t, c.Check(t.Context()))
		first.Stop()
		if err := c.Check(t.Context()); !health.IsDefinite(err) {
			t.Errorf("got %v, want a definite failure", err)
		}
		first.Start()
		must(t, c.Check(t.Context()))
	})
}

func swapRoles(t *testing.T, first, second *testserver.Server) {
	monitor, err := health.NewMonitor(health.Config{
		Type: "mysql", Username: first.Username, Password: health.NewSecret(first.Password), Writable: true,
		Options: health.Options{Timeout: patience},
	}, mysqlcheck.Kind)
	must(t, err)
	var following sync.WaitGroup
	defer following.Wait()
	ctx, stop := context.WithTimeout(t.Context(), patience)
	defer stop()
	changes := map[*testserver.Server]chan error{first: make(chan error, 8), second: make(chan error, 8)}
	for server, to := range changes {
		addr := netip.MustParseAddrPort(server.Addr)
		instance := registration.Instance{Service: "orders-db", Host: addr.Addr().String(), Port: int(addr.Port())}
		following.Go(func() {
			defer close(to)
			monitor.Follow(ctx, instance, func(err error) { to <- err })
		})
	}
	expect := func(primary, replica *testserver.Server) {
		t.Helper()
		if err, changed := <-changes[primary]; !changed || err != nil {
			t.Fatalf("the primary gave %v (changed: %t)", err, changed)
		}
		if err := <-changes[replica]; !errors.Is(err, mysqlcheck.ErrReadOnly) || !health.IsDefinite(err) {
			t.Fatalf("the replica gave %v", err)
		}
	}
	expect(first, second)
	run(t, first, "SET GLOBAL read_only = ON")
	run(t, second, "SET GLOBAL read_only = OFF")
	began := time.Now()
	expect(second, first)
	t.Log("the swap was noticed after", time.Since(began))
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	server := testserver.MariaDB(t, testserver.Options{TLS: true})
	trusted := health.TLS{CAFile: server.TLS.CAFile, CertFile: server.TLS.CertFile, KeyFile: server.TLS.KeyFile}
	misnamed := trusted
	misnamed.ServerName = "other"
	for settings, want := range map[health.TLS]string{trusted: "<nil>", misnamed: "not other", {}: "Access denied"} {
		if err := checker(t, server, func(o *mysqlcheck.Options) { o.TLS = settings }).Check(t.Context()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func ExampleKind() {
	cfg := health.Config{Type: "mysql", Username: "monitor", Writable: true}

	// A program links the driver only if it passes the kind.
	_, err := health.NewMonitor(cfg)
	fmt.Println(errors.Is(err, health.ErrConfig))
	_, err = health.NewMonitor(cfg, mysqlcheck.Kind)
	fmt.Println(err)
	// Output:
	// true
	// <nil>
}
