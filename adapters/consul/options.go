package consul

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/rollcall/rollcall/registry"
)

const (
	defaultPort = 8500
	maxStreams  = 10_000
)

type options struct {
	Servers         []string        `yaml:"servers"`
	Token           registry.Secret `yaml:"token"`
	TLS             registry.TLS    `yaml:"tls"`
	Datacenter      string          `yaml:"datacenter"`
	Tags            []string        `yaml:"tags"`
	ExactName       bool            `yaml:"exact_name"`
	TTL             time.Duration   `yaml:"ttl"`
	Check           checkOptions    `yaml:"check"`
	DeregisterAfter time.Duration   `yaml:"deregister_after"`
	Streams         int             `yaml:"streams"`
}

// checkOptions describe an HTTP check, which takes the place of the TTL check.
type checkOptions struct {
	HTTP          string        `yaml:"http"`
	Interval      time.Duration `yaml:"interval"`
	Timeout       time.Duration `yaml:"timeout"`
	TLSSkipVerify bool          `yaml:"tls_skip_verify"`
}

func defaultOptions() options {
	return options{
		TTL:             10 * time.Second,
		Check:           checkOptions{Interval: 5 * time.Second, Timeout: 3 * time.Second},
		DeregisterAfter: time.Minute,
		Streams:         32,
	}
}

// Validate is called when the options have been decoded.
func (o options) Validate() error {
	if _, err := registry.Addresses(o.Servers, defaultPort); err != nil {
		return err
	}
	switch {
	case o.TTL < time.Second:
		return fmt.Errorf("ttl: %s is less than 1s", o.TTL)
	case o.DeregisterAfter < time.Minute:
		return fmt.Errorf("deregister_after: %s is less than 1m, the least that Consul obeys", o.DeregisterAfter)
	case o.Streams < 1 || o.Streams > maxStreams:
		return fmt.Errorf("streams: %d is not from 1 to %d", o.Streams, maxStreams)
	case o.Check.Interval < time.Second:
		return fmt.Errorf("check.interval: %s is less than 1s, the least that Consul obeys", o.Check.Interval)
	case o.Check.Timeout <= 0:
		return errors.New("check.timeout: it must be more than 0")
	case o.Check.HTTP == "" && o.Check != defaultOptions().Check:
		return errors.New("check.http: it is not set, so the other keys of check have no effect: give a path such as /healthz")
	case o.Check.HTTP != "" && !isCheckTarget(o.Check.HTTP):
		return errors.New("check.http: it is neither a path such as /healthz nor an http or https URL")
	}
	return nil
}

func isCheckTarget(target string) bool {
	u, err := url.Parse(target)
	return err == nil && (strings.HasPrefix(target, "/") || (u.Scheme == "http" || u.Scheme == "https") && u.Host != "")
}

// ignoredVariables names those that are set, and that their user may take to be in force.
func (o options) ignoredVariables() []string {
	names := []string{api.HTTPNamespaceEnvName, api.HTTPPartitionEnvName, api.HTTPAuthEnvName}
	if !o.Token.IsSet() {
		names = append(names, api.HTTPTokenEnvName, api.HTTPTokenFileEnvName)
	}
	if !o.TLS.IsSet() {
		names = append(names, api.HTTPSSLEnvName, api.HTTPCAFile, api.HTTPClientCert)
	}
	return slices.DeleteFunc(names, func(name string) bool { return os.Getenv(name) == "" })
}
