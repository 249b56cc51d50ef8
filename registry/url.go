package registry

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/config"
)

// location is a registry URL taken apart.
type location struct {
	servers    string // as written, with commas
	parameters []config.Parameter
}

// shownServers returns the servers unless one has a port that is no number: with a
// forgotten @host, that would be a password. So might an option after & in place of ?.
func (l location) shownServers() string {
	for server := range strings.SplitSeq(l.servers, ",") {
		if _, port, _ := net.SplitHostPort(server); strings.Trim(port, "0123456789-") != "" || strings.ContainsAny(server, "&;") {
			return ""
		}
	}
	return l.servers
}

// parseURL does what net/url does not: several hosts, a + that stays a +, and
// errors that never repeat the URL, which may hold a password.
func parseURL(text string) (location, error) {
	if text == "" {
		return location{}, nil
	}
	_, rest, ok := strings.Cut(text, "://")
	if !ok {
		return location{}, errors.New("the URL has no scheme: write it as nacos://host:8848, consul://host:8500 or etcd://host:2379")
	}
	rest, query, _ := strings.Cut(rest, "?")
	authority, path, _ := strings.Cut(rest, "/")
	if strings.Contains(path+query, "@") {
		return location{}, errors.New("the URL has an @ after a / or ?: in a password or an option, write / as %2F, ? as %3F and @ as %40")
	}

	place := location{servers: authority}
	add := func(key, value string) {
		if value != "" {
			place.parameters = append(place.parameters, config.Parameter{Key: key, Value: value})
		}
	}
	if at := strings.LastIndex(authority, "@"); at >= 0 {
		username, password, _ := strings.Cut(authority[:at], ":")
		add("username", username)
		add("password", password)
		place.servers = authority[at+1:]
	}
	if path != "" {
		add("path", "/"+path)
	}
	for pair := range strings.SplitSeq(query, "&") {
		key, value, ok := strings.Cut(pair, "=")
		if !ok && pair != "" {
			return location{}, errors.New("an option in the URL has no value: write key=value, and & in a value as %26")
		}
		add(key, value)
	}
	for i, parameter := range place.parameters {
		value, err := url.PathUnescape(parameter.Value)
		if err != nil {
			return location{}, fmt.Errorf("%.80q in the URL has a bad escape: write %% as %%25", parameter.Key)
		}
		place.parameters[i].Value = value
	}
	if place.servers != "" { // A comma at the end keeps a lone [::1] from reading as a YAML list.
		add("servers", place.servers+",")
	}
	return place, nil
}

// Addresses returns servers as host:port, with defaultPort where one has none. An
// empty list, or an entry that is no address, is an error. It suits an options
// struct's Validate method.
func Addresses(servers []string, defaultPort int) ([]string, error) {
	if len(servers) == 0 {
		return nil, fmt.Errorf("servers: none is given: name one, such as 127.0.0.1:%d", defaultPort)
	}
	addresses := make([]string, len(servers))
	for i, server := range servers {
		if strings.ContainsAny(server, "/@? ;&=") {
			return nil, fmt.Errorf("servers: entry %d is not host:port: leave out any scheme, path and credentials, and put commas between servers", i+1)
		}
		host, port, err := net.SplitHostPort(server)
		if err != nil {
			host, port = strings.Trim(server, "[]"), strconv.Itoa(defaultPort)
		}
		if number, err := strconv.ParseUint(port, 10, 16); host == "" || err != nil || number == 0 {
			return nil, fmt.Errorf("servers: entry %d is not host:port with a port from 1 to 65535", i+1)
		}
		addresses[i] = net.JoinHostPort(host, port)
	}
	return addresses, nil
}
