package nacos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/registration"
	"github.com/rollcall/rollcall/registry"
)

// An edit is partial, so that it keeps what an operator changed before.
var (
	fetchEndpoints = [2]endpoint{{http.MethodGet, "/v1/ns/instance"}, {http.MethodGet, "/v3/admin/ns/instance"}}
	editEndpoints  = [2]endpoint{{http.MethodPatch, "/v1/ns/instance"}, {http.MethodPut, "/v3/admin/ns/instance/partial"}}
)

// SetOutOfService sets the field that the console calls online and offline. It needs
// only the instance's service and address, and its cluster if that is not this process's.
func (d *driver) SetOutOfService(ctx context.Context, instance registration.Instance, out bool) error {
	s, err := d.reader.Get(ctx)
	if err != nil {
		return err
	}
	of, want := d.locate(instance.Service), d.recordOf(instance)
	clusters := []string{defaultCluster, want.Cluster}
	if instance.Metadata[ClusterKey] != "" {
		clusters = clusters[1:]
	}
	for _, want.Cluster = range slices.Compact(clusters) {
		for _, want.IP = range slices.Compact([]string{bracketed(instance.Host), instance.Host}) {
			stored, err := s.fetch(ctx, of, want)
			if errors.Is(err, registry.ErrNotRegistered) {
				continue
			} else if err != nil {
				return err
			}
			stored.Enabled = !out
			return s.edit(ctx, of, stored, nil)
		}
	}
	return fmt.Errorf("%s is %w in group %s, cluster %s", instance.Addr(), registry.ErrNotRegistered, of.Group, want.Cluster)
}

// fetch returns the record at an address, even if lists hide it.
func (s *session) fetch(ctx context.Context, of service, at record) (record, error) {
	body, err := s.callHTTP(ctx, fetchEndpoints, addressForm(of, at))
	if r := refusalOf(err); r.code == http.StatusNotFound && !s.rNacos || r.text == "error" ||
		strings.Contains(r.text, "no ips found") || strings.Contains(r.text, "no matched ip") {
		return record{}, registry.ErrNotRegistered
	} else if err != nil {
		return record{}, err
	}
	var version3 struct{ Data json.RawMessage }
	if json.Unmarshal(body, &version3) == nil && version3.Data != nil {
		body = version3.Data
	}
	stored, err := parseRecord(body)
	if err != nil || stored.Port != at.Port {
		return record{}, fmt.Errorf("%s did not answer with an instance: check path, and that this is not the console's port", s.server.http)
	}
	return stored, nil
}

// edit sets the record's weight and enabled as an operator would, and the metadata unless
// that is nil. The first two always go along, as Alibaba's server would reset them.
func (s *session) edit(ctx context.Context, of service, r record, replacement metadata) error {
	form := addressForm(of, r)
	form.Set("weight", strconv.FormatFloat(r.Weight, 'f', -1, 64))
	form.Set("enabled", strconv.FormatBool(r.Enabled))
	if replacement != nil {
		text, _ := json.Marshal(replacement) // Text cannot fail.
		form.Set("metadata", string(text))
	}
	_, err := s.callHTTP(ctx, editEndpoints, form)
	return err
}

func (s *session) callHTTP(ctx context.Context, versions [2]endpoint, form url.Values) (body []byte, err error) {
	err = s.dialer.account.use(ctx, s, func(token string) (err error) {
		body, err = s.dialer.web.sendAny(ctx, s.server, versions, form, token)
		return err
	})
	return body, err
}

func addressForm(of service, r record) url.Values {
	return url.Values{
		"namespaceId": {of.Namespace}, "groupName": {of.Group}, "serviceName": {of.Name},
		"clusterName": {r.Cluster}, "ip": {r.IP}, "port": {strconv.Itoa(r.Port)},
	}
}
