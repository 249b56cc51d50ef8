// Package etcd registers and discovers instances in etcd 3.4 or later, and can
// also read and write the records of Kratos, go-zero and etcd's naming/endpoints.
//
// It uses client/v3's key-value API over a gRPC connection of its own. The full
// client resumes a broken watch in silence, even on a server that has lost its
// data, logs in again for every stream, and keeps sending calls to a frozen member.
package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/registry"
	"github.com/rollcall/rollcall/registry/connection"
	"github.com/rollcall/rollcall/registry/record"
)

const defaultPort = 2379

// Backend opens etcd://user:password@host:2379,host:2379/prefix?option=value.
var Backend = registry.NewBackend("etcd", options{TTL: record.DefaultTTL, KratosPrefix: "/microservices"}, open)

type options struct {
	Servers  []string        `yaml:"servers"`
	Username string          `yaml:"username"`
	Password registry.Secret `yaml:"password"`
	TLS      registry.TLS    `yaml:"tls"`
	Prefix   string          `yaml:"prefix"`
	Path     string          `yaml:"path"` // the prefix, as a URL gives it
	TTL      time.Duration   `yaml:"ttl"`

	Formats         []string `yaml:"formats"`
	ReadFormats     []string `yaml:"read_formats"`
	KratosPrefix    string   `yaml:"kratos_prefix"`
	GoZeroPrefix    string   `yaml:"go_zero_prefix"`
	EndpointsPrefix string   `yaml:"endpoints_prefix"`
}

func (o options) Validate() error {
	if _, err := registry.Addresses(o.Servers, defaultPort); err != nil {
		return err
	}
	if (o.Username != "") != o.Password.IsSet() {
		return errors.New("username and password go together")
	}
	if o.Prefix != "" && o.Path != "" && folder(o.Prefix) != folder(o.Path) {
		return fmt.Errorf("prefix is %q, but the URL's path is %q: give one of them", o.Prefix, o.Path)
	}
	_, err := o.layout()
	return cmp.Or(err, record.ValidateTTL(o.TTL))
}

func (o options) layout() (layout, error) {
	known := []format{
		{"kratos", folder(o.KratosPrefix), encodeKratos, decodeKratos},
		{"go-zero", folder(o.GoZeroPrefix), encodeGoZero, decodeGoZero},
		{"endpoints", folder(o.EndpointsPrefix), encodeEndpoint, decodeEndpoint},
	}
	l := layout{root: folder(cmp.Or(o.Prefix, o.Path, "/rollcall"))}
	named := slices.Concat(o.Formats, o.ReadFormats)
	for _, name := range named {
		if name != "rollcall" && !slices.ContainsFunc(known, func(f format) bool { return f.name == name }) {
			return l, fmt.Errorf("unknown format %.80q: use kratos, go-zero or endpoints", name)
		}
	}
	for _, f := range known {
		if !slices.Contains(named, f.name) {
			continue
		}
		if f.root != "" && strings.HasPrefix(l.root, f.root) {
			return l, fmt.Errorf("prefix %q is among the keys of %s, whose readers cannot skip Rollcall's records", l.root, f.name)
		}
		l.read = append(l.read, f)
		if !slices.Contains(o.Formats, f.name) {
			continue
		}
		if at := slices.IndexFunc(l.written, func(other format) bool { return other.root == f.root }); at >= 0 {
			return l, fmt.Errorf("formats: %s and %s would share their keys, and each misreads the other's: "+
				"give one a prefix of its own, or move it to read_formats", l.written[at].name, f.name)
		}
		l.written = append(l.written, f)
	}
	return l, nil
}

func open(_ context.Context, o options, _ *slog.Logger) (registry.Driver, error) {
	servers, err := registry.Addresses(o.Servers, defaultPort)
	if err != nil {
		return nil, err
	}
	keys, err := o.layout()
	if err != nil {
		return nil, err
	}
	link := connection.NewLink(servers, func(ctx context.Context, session *connection.Session, server string) (*conn, error) {
		return connect(ctx, session, server, o, keys.root)
	})
	return &driver{link: link, keys: keys, server: servers[0], ttl: o.TTL, claims: map[string]*claim{}}, nil
}
