// Package redis registers and discovers instances in Redis 6.2 or later: one
// server, or the master that Sentinel names. It needs no server setting.
//
// It asks Sentinel itself, through go-redis's plain clients. The failover client
// prints to a global logger, and hides the change of master from its user.
package redis

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/connection"
	"github.com/rollcall/rollcall/registry/record"
)

const (
	serverPort   = 6379
	sentinelPort = 26379
)

// Backend opens redis://user:password@host:6379/database?option=value, and with
// Sentinel redis://user:password@host:26379,host:26379/database?master_name=name.
var Backend = registry.NewBackend("redis", options{Prefix: "rollcall", TTL: record.DefaultTTL}, open)

type options struct {
	Servers  []string        `yaml:"servers"`
	Username string          `yaml:"username"`
	Password registry.Secret `yaml:"password"`
	TLS      registry.TLS    `yaml:"tls"`
	Database int             `yaml:"database"`
	Path     string          `yaml:"path"` // the database, as a URL gives it
	Prefix   string          `yaml:"prefix"`
	TTL      time.Duration   `yaml:"ttl"`

	MasterName       string          `yaml:"master_name"`
	SentinelUsername string          `yaml:"sentinel_username"`
	SentinelPassword registry.Secret `yaml:"sentinel_password"`
}

func (o options) Validate() error {
	_, addressErr := o.addresses()
	_, databaseErr := o.database()
	switch {
	case o.MasterName == "" && len(o.Servers) > 1:
		return errors.New("several servers must be Sentinels: set master_name (Redis Cluster is not supported)")
	case o.MasterName == "" && o.SentinelPassword.IsSet():
		return errors.New("sentinel_password needs master_name")
	case o.Username != "" && !o.Password.IsSet():
		return errors.New("username needs a password: in a URL, write a password alone as redis://:password@host")
	case o.SentinelUsername != "" && !o.SentinelPassword.IsSet():
		return errors.New("sentinel_username needs sentinel_password")
	case o.Prefix == "":
		return errors.New("prefix is empty")
	}
	return cmp.Or(addressErr, databaseErr, record.ValidateTTL(o.TTL))
}

func (o options) addresses() ([]string, error) {
	if o.MasterName != "" {
		return registry.Addresses(o.Servers, sentinelPort)
	}
	return registry.Addresses(o.Servers, serverPort)
}

func (o options) database() (int, error) {
	number, err := strconv.Atoi(cmp.Or(strings.Trim(o.Path, "/"), strconv.Itoa(o.Database)))
	switch {
	case err != nil || number < 0:
		return 0, errors.New("the database, which is the URL's path, must be a number from 0")
	case o.Database != 0 && o.Database != number:
		return 0, fmt.Errorf("database is %d, but the URL's path names %d: give one of them", o.Database, number)
	}
	return number, nil
}

func open(_ context.Context, o options, _ *slog.Logger) (registry.Driver, error) {
	servers, err := o.addresses()
	if err != nil {
		return nil, err
	}
	if o.Database, err = o.database(); err != nil {
		return nil, err
	}
	link := connection.NewLink(servers, func(ctx context.Context, session *connection.Session, server string) (*conn, error) {
		if o.MasterName == "" {
			return connect(ctx, session, server, o)
		}
		master, err := followMaster(ctx, session, server, servers, o)
		if err != nil {
			return nil, err
		}
		c, err := connect(ctx, session, master, o)
		if err != nil {
			return nil, fmt.Errorf("its master %s: %w", master, err)
		}
		return c, nil
	})
	return &driver{link: link, server: servers[0], ttl: o.TTL, owner: rand.Text()}, nil
}
