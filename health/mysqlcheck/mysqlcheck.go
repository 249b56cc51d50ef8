// Package mysqlcheck checks a MySQL or MariaDB server by running a query, and can
// require that it is the writable primary.
package mysqlcheck

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/rollcall/rollcall/health"
)

// ErrReadOnly means that the server has read_only on, as a replica has.
var ErrReadOnly = errors.New("the server is read-only")

// Kind is the type mysql in a [health.Config].
var Kind = health.Kind{
	Type: "mysql",
	Defaults: func(cfg health.Config) health.Options {
		options := health.Options{Interval: 2 * time.Second, MaxInterval: 3 * time.Second, Smoothing: 0.65}
		if cfg.Writable { // There is one primary, so writes fail for as long as a new one is doubted.
			options.Passes = 1
		}
		return options
	},
	New: func(cfg health.Config, addr string) health.Checker {
		return New(Options{
			Addr: addr, Username: cfg.Username, Password: cfg.Password, Database: cfg.Database,
			Query: cfg.Query, Writable: cfg.Writable, Timeout: cfg.Options.Timeout, TLS: cfg.TLS,
		})
	},
}

// Options say what to check.
type Options struct {
	// Addr is a host and a port.
	Addr string
	// Username and Password are the login, which needs no privilege for the default query.
	Username string
	Password health.Secret
	// Database is the one to use, if any.
	Database string
	// Query passes if it runs without an error, whatever it returns. Empty means SELECT 1.
	Query string
	// Writable also requires that read_only is off.
	Writable bool
	// Timeout bounds connecting, and each query. Zero means 500 ms.
	Timeout time.Duration
	// TLS is used if any of it is set.
	TLS health.TLS
}

// Checker keeps one connection, and opens it again when it breaks. An error from
// the server, a refused connection and [ErrReadOnly] are [health.Definite]; a
// time-out is not.
type Checker struct {
	options Options
	db      *sql.DB
}

// New returns a checker, which connects at its first check. Close it after use.
func New(options Options) *Checker {
	options.Timeout = cmp.Or(options.Timeout, 500*time.Millisecond)
	db := sql.OpenDB(connector{options})
	db.SetMaxOpenConns(1)
	return &Checker{options, db}
}

// Check runs the query.
func (c *Checker) Check(ctx context.Context) error {
	err := c.check(ctx)
	if errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn) {
		// The kept connection broke. Only a new one tells whether the server is gone.
		err = c.check(ctx)
	}
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s: %w", c.options.Addr, err)
	if _, answered := errors.AsType[*mysql.MySQLError](err); answered || errors.Is(err, ErrReadOnly) {
		return health.Definite(err)
	}
	return err
}

func (c *Checker) check(ctx context.Context) error {
	var conn *sql.Conn
	err := c.step(ctx, func(ctx context.Context) (err error) {
		conn, err = c.db.Conn(ctx)
		return err
	})
	if err != nil {
		return err
	}
	defer conn.Close()

	if c.options.Query != "" || !c.options.Writable {
		err = c.step(ctx, func(ctx context.Context) error {
			_, err := conn.ExecContext(ctx, cmp.Or(c.options.Query, "SELECT 1"))
			return err
		})
	}
	if err != nil || !c.options.Writable {
		return err
	}
	return c.step(ctx, func(ctx context.Context) error {
		var readOnly string // a number in most versions, and a word in some
		if err := conn.QueryRowContext(ctx, "SELECT @@global.read_only").Scan(&readOnly); err != nil {
			return err
		}
		if readOnly != "0" && readOnly != "OFF" {
			return ErrReadOnly
		}
		return nil
	})
}

func (c *Checker) step(ctx context.Context, run func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	return run(ctx)
}

// Close closes the connection.
func (c *Checker) Close() error { return c.db.Close() }

// connector reads the password and the certificates for each connection, so that they can rotate.
type connector struct{ options Options }

func (connector) Driver() driver.Driver { return mysql.MySQLDriver{} }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	cfg := mysql.NewConfig()
	cfg.Net, cfg.Addr, cfg.User, cfg.DBName = "tcp", c.options.Addr, c.options.Username, c.options.Database
	cfg.Logger = &mysql.NopLogger{}
	var err error
	if cfg.Passwd, err = c.options.Password.Reveal(); err != nil {
		return nil, err
	}
	if c.options.TLS.IsSet() {
		if cfg.TLS, err = c.options.TLS.Load(); err != nil {
			return nil, err
		}
	}
	configured, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	return configured.Connect(ctx)
}
